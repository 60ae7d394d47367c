import { parseXml, XmlElement } from "@rgrove/parse-xml";

/** A key may hold control characters, which S3 writes as references that XML forbids, so those are resolved here. */
const resolveUndefinedEntity = (entity: string): string =>
  String.fromCodePoint(Number(entity.slice(2, -1).replace("x", "0x")));

/** A reply's root element, if it is XML. A slow reply begins with spaces, which keep its connection open. */
export function rootOf(body: Buffer): XmlElement | undefined {
  try {
    return parseXml(`${body}`.trim().replaceAll("&#", "&_"), { resolveUndefinedEntity }).root ?? undefined;
  } catch {
    return undefined;
  }
}

export function elements(parent: XmlElement | undefined, name: string): XmlElement[] {
  return (
    parent?.children.filter((child): child is XmlElement => child instanceof XmlElement && child.name === name) ?? []
  );
}

export function textOf(parent: XmlElement | undefined, name: string): string | undefined {
  return elements(parent, name)[0]?.text;
}
