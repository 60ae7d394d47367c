import { rows } from "@hibana/records";
import { ColumnSteps, consume, demandOf, type Filter, type Waiting } from "@hibana/task";
import type { OpenSplit } from "../read/split.ts";
import type { Footer } from "./footer.ts";
import { type RowGroup, readGroups, type Selection } from "./groups.ts";
import { leavesOf } from "./schema.ts";

// Statistics seldom rule out a search for a rare value. The filter's own columns can, at a fraction of the cost.

/** Those columns are read twice where a row matches, so they must be no more than this share of the bytes. */
const MAX_SHARE = 0.25;
const MIN_SPARED_BYTES = 256 * 1024;

/** The filter with no conditions on other fields, such as those of folders. It adds those that it has to `used`. */
function limitedTo(filter: Filter, names: readonly string[], used: Set<string>): Filter {
  if ("of" in filter) return { ...filter, of: filter.of.map((part) => limitedTo(part, names, used)) };
  const [name] = filter.path;
  if (name !== undefined && !names.includes(name)) return { is: "and", of: [] };
  if (name !== undefined) used.add(name);
  return filter;
}

/** Row groups in which no row passes the filter. It stops looking as soon as matches prove to be common. */
export function* groupsWithoutMatches(split: OpenSplit, footer: Footer, selection: Selection): Waiting<RowGroup[]> {
  const { table, fields, groups } = selection;
  const [first] = groups;
  if (!split.needs.filter || !first) return [];
  const wanted = table.fields.map(([name]) => name).filter((name) => demandOf(fields, name));
  const tested = new Set<string>();
  const passes = limitedTo(split.needs.filter, wanted, tested);
  const bytesOf = (names: ReadonlySet<string>): number =>
    footer.root.children
      .filter(({ name }) => names.has(name))
      .flatMap(leavesOf)
      .reduce((sum, { stored }) => sum + Number(first.field_1[stored.index]?.field_3?.field_6 ?? 0), 0);
  const [cost, all] = [bytesOf(tested), bytesOf(new Set(wanted))];
  const pays = split.scansAll || (cost <= MAX_SHARE * all && all - cost >= MIN_SPARED_BYTES);
  if (cost === 0 || !pays) return [];
  // With no layout to give, it is done with a batch only if no row passes.
  const moves = { passes, hazards: { is: "or", of: [] } } as const;
  const filter = new ColumnSteps([{ kind: "filter", callback: undefined, moves }], false);
  const scout = {
    ...selection,
    fields: Object.fromEntries(Array.from(tested, (name) => [name, demandOf(fields, name) ?? true])),
    emit: (records) => [rows(records)],
  } satisfies Selection;
  const empty: RowGroup[] = [];
  let matches = 0;
  for (const group of groups) {
    let isEmpty = true;
    yield* consume(readGroups(split, footer, { ...scout, groups: new Set([group]) }), (batch) => {
      isEmpty &&= filter.apply(batch).isDone;
    });
    if (isEmpty) empty.push(group);
    else if (++matches > 2 * empty.length) break;
  }
  filter.close();
  return empty;
}
