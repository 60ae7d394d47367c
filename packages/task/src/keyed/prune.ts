import { CodedColumn, Column, Kind, memoized, undefinedColumn } from "@hibana/records";
import { type Demand, demandOf, EACH } from "../plan/demand.ts";

export const namesOf: (fields: string) => readonly string[] = memoized((fields) => JSON.parse(fields));

function prunedForAll(column: Column, demands: readonly Demand[]): Column {
  if (demands.includes(true) || column instanceof CodedColumn) return column;
  const { kind, length, data, children } = column;
  const at = (...names: string[]): Demand[] =>
    demands.flatMap((demand) => names.flatMap((name) => demandOf(demand, name) ?? []));
  const withChildren = (each: (child: Column, index: number) => Column): Column =>
    column.withRows(length, data, children.map(each));
  if (kind === Kind.union) return withChildren((child) => prunedForAll(child, demands));
  // An array keeps its length, so an item that is not wanted leaves a gap.
  const item = (child: Column, wanted: Demand[]): Column =>
    wanted.length > 0 ? prunedForAll(child, wanted) : undefinedColumn(child.length);
  if (kind === Kind.tuple) return withChildren((child, index) => item(child, at(String(index), EACH)));
  if (kind === Kind.list) {
    const indexes = demands.flatMap(Object.keys).filter((name) => /^\d+$/.test(name));
    return withChildren((child) => item(child, at(EACH, ...indexes)));
  }
  if (kind !== Kind.object || column.label !== "" || at(EACH).length > 0) return column;
  const names = namesOf(column.fields);
  const kept = [...names.keys()].filter((index) => at(names[index]).length > 0);
  const parts = kept.map((index) => prunedForAll(children[index], at(names[index])));
  return new Column(kind, length, data, parts, "", JSON.stringify(kept.map((index) => names[index])));
}

/** Leaves out the columns that are not in demand. Values that have no column for each field stay whole. */
export function pruned(column: Column, demand: Demand): Column {
  return prunedForAll(column, [demand]);
}
