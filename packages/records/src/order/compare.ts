const Rank = { undefined: 0, null: 1, boolean: 2, number: 3, date: 4, string: 5, array: 6, other: 7 } as const;

function rankOf(value: unknown): number {
  if (value === undefined) return Rank.undefined;
  if (value === null) return Rank.null;
  if (typeof value === "number" || typeof value === "bigint") return Rank.number;
  if (typeof value === "string") return Rank.string;
  if (typeof value === "boolean") return Rank.boolean;
  if (value instanceof Date) return Rank.date;
  return Array.isArray(value) || ArrayBuffer.isView(value) ? Rank.array : Rank.other;
}

function compareNumbers(a: number, b: number): number {
  if (a < b) return -1;
  if (a > b) return 1;
  return Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}

function compareItems(a: ArrayLike<unknown>, b: ArrayLike<unknown>): number {
  const shared = Math.min(a.length, b.length);
  for (let i = 0; i < shared; i++) {
    const order = compareValues(a[i], b[i]);
    if (order !== 0) return order;
  }
  return a.length - b.length;
}

function sortedEntries(value: object): unknown[] {
  if (value instanceof Map || value instanceof Set) return [...value].sort(compareValues);
  const names = Object.keys(value).sort();
  return names.map((name) => [name, (value as Record<string, unknown>)[name]]);
}

type Fields = Record<string, unknown>;

/** Objects of one shape need no sorting: the first name by which they differ decides. */
function compareObjects(a: Fields, b: Fields): number {
  const names = Object.keys(a);
  const others = Object.keys(b);
  if (names.length === 0 || names.length !== others.length || names.some((name, i) => name !== others[i]))
    return compareItems(sortedEntries(a), sortedEntries(b));
  let order = 0;
  let decider = "";
  for (const name of names) {
    if (order !== 0 && name > decider) continue;
    const byName = compareValues(a[name], b[name]);
    if (byName === 0) continue;
    order = byName;
    decider = name;
  }
  return order;
}

/**
 * The default order: `undefined`, `null`, booleans, numbers and bigints (`NaN` last), dates, strings, arrays, and then
 * other objects by their sorted entries.
 */
export function compareValues(a: unknown, b: unknown): number {
  if (typeof a === "string" && typeof b === "string") return a < b ? -1 : a === b ? 0 : 1;
  if (typeof a === "number" && typeof b === "number") return compareNumbers(a, b);
  const rank = rankOf(a);
  const byRank = rank - rankOf(b);
  if (byRank !== 0 || rank <= Rank.null) return byRank;
  if (rank === Rank.date) return compareNumbers((a as Date).getTime(), (b as Date).getTime());
  if (rank === Rank.array) return compareItems(a as unknown[], b as unknown[]);
  if (rank === Rank.other) return compareObjects(a as Fields, b as Fields);
  return compareNumbers(a as number, b as number);
}
