import { compareValues, copyValue, detachValue, pairs, pairsOf, sortKeyOf, valuesOf } from "@hibana/records";
import { type Callback, synchronousResult } from "../callbacks.ts";
import type { Cursor, Operation } from "../contract/operator.ts";
import { expand } from "../cursor.ts";
import { type CombinePhase, type Combiner, combine } from "./aggregate.ts";

/** A value and, unless that is ordered by itself, its sort key. */
type Entry = readonly [value: unknown, key?: unknown];

/** A running result is a key's largest values so far, largest first. Earlier values win ties. */
function keepingLargest(count: number, keyOf: Callback | undefined): Combiner {
  const at = keyOf ? 1 : 0;
  /** Where a value with this key belongs. */
  function placeOf(best: readonly Entry[], key: unknown): number {
    let [low, high] = [0, best.length];
    // Most values are too small to be kept.
    if (high === count && (count === 0 || compareValues(key, best[count - 1][at]) <= 0)) return count;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (compareValues(key, best[middle][at]) > 0) high = middle;
      else low = middle + 1;
    }
    return low;
  }
  function add(best: Entry[], value: unknown): Entry[] {
    const key = keyOf ? synchronousResult("ordering", keyOf(value)) : value;
    const place = placeOf(best, typeof key === "object" ? sortKeyOf(key) : key);
    if (place === count) return best;
    if (best.length === count) best.pop();
    best.splice(place, 0, keyOf ? [copyValue(value), detachValue(key)] : [copyValue(value)]);
    return best;
  }
  const merge = (a: Entry[], b: Entry[]): Entry[] =>
    [...a, ...b].sort((x, y) => compareValues(y[at], x[at])).slice(0, count);
  return { create: (value) => add([], value), add: add as Callback, merge: merge as Callback };
}

export function topByKey(operation: Operation<{ phase: CombinePhase; count: number }, Callback | undefined>): Cursor {
  const { phase, count } = operation.options;
  const args = keepingLargest(count, operation.args);
  const combined = combine({ ...operation, options: { phase, builtIn: undefined }, args });
  if (phase === "map") return combined;
  return expand(combined, (batch) => {
    const { keys, values } = pairsOf(batch);
    const largest = (valuesOf(values) as Entry[][]).map((best) => best.map(([value]) => value));
    return [pairs(keys, largest)];
  });
}
