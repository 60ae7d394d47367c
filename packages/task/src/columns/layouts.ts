import { type Column, Kind } from "@hibana/records";
import { namesOf } from "../keyed/prune.ts";
import type { FieldPath } from "../plan/demand.ts";
import type { Formula, Layout } from "../plan/moves.ts";
import { childOf, fieldAt, isIndex, isPlainObject } from "./fields.ts";

/** A layout in terms of a batch's columns. Each `from` in it names one of them. */
export type Resolved =
  Formula | "computed" | { readonly items: readonly Resolved[]; readonly names?: readonly string[] };

export const isFormula = (layout: Resolved | undefined): layout is Formula =>
  typeof layout === "object" && !("items" in layout);

const MISSING: Formula = { constant: undefined };

function memberOf(root: Column, holder: Resolved | undefined, name: string): Resolved | undefined {
  if (typeof holder !== "object" || "formula" in holder) return undefined;
  if ("constant" in holder) return holder.constant === null || holder.constant === undefined ? MISSING : undefined;
  if ("items" in holder) {
    if (holder.names) return holder.items[holder.names.indexOf(name)] ?? MISSING;
    return isIndex(name) ? (holder.items[Number(name)] ?? MISSING) : undefined;
  }
  const { values } = fieldAt(root, holder.from);
  if (childOf(values, name)) return { from: [...holder.from, name] };
  if (isPlainObject(values) || values.kind === Kind.null || values.kind === Kind.undefined) return MISSING;
  const hasLength = values.kind === Kind.string || values.kind === Kind.list;
  return hasLength && name === "length" ? { formula: "$0?.length", of: [holder] } : undefined;
}

/** Nothing if only the records themselves could tell. */
export function partAt(root: Column, layout: Resolved, path: FieldPath): Resolved | undefined {
  return path.reduce<Resolved | undefined>((holder, name) => memberOf(root, holder, name), layout);
}

function entriesOf(root: Column, layout: Resolved | undefined): [string, Resolved][] | undefined {
  if (typeof layout !== "object") return undefined;
  if ("items" in layout) return layout.names?.map((name, index) => [name, layout.items[index]]);
  if (!("from" in layout)) return undefined;
  const { values, mayBeNull, mayBeUndefined } = fieldAt(root, layout.from);
  if (mayBeNull || mayBeUndefined || !isPlainObject(values)) return undefined;
  return namesOf(values.fields).map((name) => [name, { from: [...layout.from, name] }]);
}

export function pathsIn(formula: Formula): FieldPath[] {
  return "of" in formula ? formula.of.flatMap(pathsIn) : "from" in formula ? [formula.from] : [];
}

const PRIMITIVES: readonly Kind[] = [Kind.number, Kind.bigint, Kind.boolean, Kind.string];

/** Whether it may compare an object with itself. A loop makes a new one for each mention. */
function testsIdentity(root: Column, formula: string, [left, right]: readonly Formula[]): boolean {
  if (!/^\$0 [=!]==? \$1$/.test(formula)) return false;
  const others = pathsIn(right).map(String);
  return pathsIn(left).some(
    (path) => others.includes(String(path)) && !PRIMITIVES.includes(fieldAt(root, path).values.kind),
  );
}

/** One step's layout, given that of what the steps before it made of the batch. */
export function after(root: Column, earlier: Resolved, layout: Layout): Resolved | undefined {
  if (layout === "computed" || "constant" in layout) return layout;
  if ("from" in layout) return partAt(root, earlier, layout.from);
  if ("spreads" in layout) {
    const spreads = layout.spreads.map(({ of, except }) =>
      entriesOf(root, after(root, earlier, of))?.filter(([name]) => !except.includes(name)),
    );
    if (spreads.includes(undefined)) return undefined;
    // An object puts the names in the order that the literal does.
    const fields = Object.fromEntries(spreads.flatMap((entries) => entries ?? []));
    return { names: Object.keys(fields), items: Object.values(fields) };
  }
  const parts = ("of" in layout ? layout.of : layout.items).map((part) => after(root, earlier, part));
  if (parts.includes(undefined)) return undefined;
  if ("items" in layout) return { ...layout, items: parts as Resolved[] };
  return parts.every(isFormula) && !testsIdentity(root, layout.formula, parts) ? { ...layout, of: parts } : "computed";
}

/** The parts that are no arrays or objects, with their paths. */
export function leavesOf(layout: Resolved, path: FieldPath = []): (readonly [FieldPath, Formula | "computed"])[] {
  if (layout === "computed" || !("items" in layout)) return [[path, layout]];
  return layout.items.flatMap((item, index) => leavesOf(item, [...path, layout.names?.[index] ?? String(index)]));
}
