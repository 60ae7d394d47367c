import { CodedColumn, type Column, Kind } from "@hibana/records";
import { namesOf } from "../keyed/prune.ts";
import type { FieldPath } from "../plan/demand.ts";
import type { ColumnFacts, ValueType } from "../plan/filter.ts";
import type { Layout } from "../plan/moves.ts";

const isIndex = (name: string): boolean => /^\d+$/.test(name);

export function partAt(layout: Layout, path: FieldPath): Layout | undefined {
  if (path.length === 0) return layout;
  if (layout === "computed") return undefined;
  if ("from" in layout) return { from: [...layout.from, ...path] };
  if (!("items" in layout)) return undefined;
  const part = layout.items[layout.names ? layout.names.indexOf(path[0]) : isIndex(path[0]) ? Number(path[0]) : -1];
  return part && partAt(part, path.slice(1));
}

/** One step's layout, in terms of what the steps before it were given. */
export function after(earlier: Layout, layout: Layout): Layout | undefined {
  if (layout === "computed" || "constant" in layout) return layout;
  if ("from" in layout) return partAt(earlier, layout.from);
  const parts = ("of" in layout ? layout.of : layout.items).map((part) => after(earlier, part));
  if (parts.includes(undefined)) return undefined;
  if ("items" in layout) return { ...layout, items: parts as Layout[] };
  const isKnown = parts.every((part) => typeof part === "object" && !("items" in part));
  return isKnown ? { ...layout, of: parts as Layout[] } : undefined;
}

/** The parts that are no arrays or objects, with their paths. */
export function leavesOf(layout: Layout, path: FieldPath = []): (readonly [FieldPath, Layout])[] {
  if (layout === "computed" || !("items" in layout)) return [[path, layout]];
  return layout.items.flatMap((item, index) => leavesOf(item, [...path, layout.names?.[index] ?? String(index)]));
}

export const originOf = (layout: Layout | undefined): FieldPath | undefined =>
  typeof layout === "object" && "from" in layout ? layout.from : undefined;

export function columnAt(root: Column, path: FieldPath): Column | undefined {
  let column: Column | undefined = root;
  for (const name of path) {
    if (!column || column instanceof CodedColumn) return undefined;
    if (column.kind !== (isIndex(name) ? Kind.tuple : Kind.object) || column.label !== "") return undefined;
    column = column.children[isIndex(name) ? Number(name) : namesOf(column.fields).indexOf(name)];
  }
  return column;
}

const TYPES = new Map<Kind, ValueType>([
  [Kind.number, "number"],
  [Kind.bigint, "bigint"],
  [Kind.boolean, "boolean"],
  [Kind.string, "string"],
  [Kind.date, "date"],
  [Kind.tuple, "object"],
  [Kind.object, "object"],
]);

function factsOf(column: Column | undefined, mayBeNull = false): ColumnFacts | undefined {
  if (column instanceof CodedColumn) return factsOf(column.dictionary, mayBeNull || column.isNullable);
  const type = column && TYPES.get(column.kind);
  return type && { type, mayBeNull };
}

/** What a batch's columns say of a part of the records that a layout makes of them. */
export function factsAt(root: Column, layout: Layout, path: FieldPath): ColumnFacts | undefined {
  // The planner asks whether a value is an array, or a pair, as whether it has a field of such a name.
  const mark = /^\[(array|pair)\]$/.exec(path.at(-1) ?? "")?.[1];
  const part = partAt(layout, mark ? path.slice(0, -1) : path);
  if (typeof part !== "object") return undefined;
  const column = "from" in part ? columnAt(root, part.from) : undefined;
  if (!mark) return "items" in part ? { type: "object", mayBeNull: false } : factsOf(column);
  const isTuple = column && !(column instanceof CodedColumn) && column.kind === Kind.tuple;
  const length = "items" in part && !part.names ? part.items.length : isTuple ? column.children.length : undefined;
  return length === 2 || (length !== undefined && mark === "array") ? { values: [true] } : undefined;
}
