import { Column, fromValues, type Lane, type Memory } from "@hibana/records";

// What repeats in a batch, so that it is computed or hashed once.

/** Past this many distinct values, a dictionary is made smaller only if that halves it. */
const FEW_VALUES = 256;

/** The distinct values of a lane, and each entry's place among them. Nothing if few repeat. */
export function withoutRepeats(entries: Lane): [Column, Int32Array] | undefined {
  const values = entries instanceof Column ? entries.data : entries;
  const distinct = new Map<unknown, number>();
  const places = new Int32Array(entries.length);
  for (let index = 0; index < places.length; index++) {
    const value = values[index];
    // A Map would take -0 for 0.
    if (Object.is(value, -0) || distinct.size > Math.max(FEW_VALUES, index / 2)) return undefined;
    if (!distinct.has(value)) distinct.set(value, distinct.size);
    places[index] = distinct.get(value) as number;
  }
  return [fromValues([...distinct.keys()]), places];
}

/** Some rows' places in a dictionary, and its length. */
export type Places = readonly [places: Int32Array, length: number];

/** Numbers the combinations of places that occur, in the first of the arrays. It gives where each first occurs. */
export function combine([[combined, length], ...others]: readonly Places[], memory: Memory): Int32Array {
  let size = length;
  for (const [places, base] of others) {
    for (let i = 0; i < combined.length; i++) combined[i] = Math.imul(combined[i], base) + places[i];
    size *= base;
  }
  const numbers = memory.array(Int32Array, size).fill(-1);
  const firsts = memory.array(Int32Array, size);
  let count = 0;
  for (let i = 0; i < combined.length; i++) {
    const combination = combined[i];
    if (numbers[combination] < 0) {
      numbers[combination] = count;
      firsts[count++] = i;
    }
    combined[i] = numbers[combination];
  }
  return firsts.subarray(0, count);
}
