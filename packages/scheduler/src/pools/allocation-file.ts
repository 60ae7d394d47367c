import { parseXml, XmlElement } from "@rgrove/parse-xml";
import type { WrittenPools } from "./layout.ts";

function elementsOf(parent: XmlElement): XmlElement[] {
  return parent.children.filter((child) => child instanceof XmlElement);
}

function poolOf(element: XmlElement): WrittenPools[number] {
  const { name = "", ...attributes } = element.attributes;
  const children = elementsOf(element);
  // As in Spark, an empty element means the default.
  const fields = children
    .filter((child) => child.name !== "pool" && child.text.trim() !== "")
    .map((child) => [child.name, child.text.trim()]);
  const pools = children.filter((child) => child.name === "pool").map(poolOf);
  return [name, { ...attributes, ...Object.fromEntries(fields), pools }];
}

/** Reads Spark's `fairscheduler.xml`, in which a `<pool>` may also hold others. */
export function parseAllocations(xml: string): WrittenPools {
  const { root } = parseXml(xml.trimStart());
  if (root?.name !== "allocations") throw new Error(`its root is <${root?.name}>, not <allocations>.`);
  return elementsOf(root).map((element) => {
    if (element.name !== "pool") throw new Error(`<allocations> holds <${element.name}>, where <pool> was expected.`);
    return poolOf(element);
  });
}
