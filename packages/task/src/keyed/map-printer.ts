import { absorb, digestValue } from "@hibana/records";
import type { MapPrint } from "../contract/messages.ts";

const float = new Float64Array(1);
const floatWords = new Int32Array(float.buffer);

/** Digests a map task's records and where each goes, whatever their batches. */
export class MapPrinter implements MapPrint {
  ordered = 0;
  unordered = 0;

  /** Takes each record's digest, and its reducer if it has one. */
  add(digests: Int32Array, reducers: Int32Array = digests): void {
    let { ordered, unordered } = this;
    for (let row = 0; row < digests.length; row++) {
      unordered = (unordered + absorb(absorb(1, reducers[row]), digests[row])) | 0;
      ordered = (ordered + unordered) | 0;
    }
    this.ordered = ordered;
    this.unordered = unordered;
  }

  /** Takes pairs that are about to be combined. Most values are numbers, whose bits need no digest of their own. */
  addPairs(count: number, keyHashes: Int32Array, values: ArrayLike<unknown> | undefined): void {
    let { ordered, unordered } = this;
    for (let row = 0; row < count; row++) {
      const value = values === undefined ? 1 : values[row];
      float[0] = typeof value === "number" ? value : digestValue(value);
      unordered = (unordered + absorb(absorb(keyHashes[row], floatWords[1]), floatWords[0])) | 0;
      ordered = (ordered + unordered) | 0;
    }
    this.ordered = ordered;
    this.unordered = unordered;
  }
}
