import { invariant } from "@hibana/core";

export function append<Key, Value>(lists: Map<Key, Value[]>, key: Key, value: Value): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

/** Changes a count and returns it. A count of zero leaves the map. */
export function tally<Key>(counts: Map<Key, number>, key: Key, change: number): number {
  const count = (counts.get(key) ?? 0) + change;
  invariant(count >= 0, "no count falls below zero");
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
  return count;
}

export function first<Value>(values: ReadonlySet<Value>): Value | undefined {
  return values.values().next().value;
}
