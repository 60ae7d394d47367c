import type { MapPrint } from "../contract/messages.ts";

/** Digests what decides the reducers of a map task's records, whatever their batches. */
export class KeyPrint implements MapPrint {
  ordered = 0;
  unordered = 0;

  /** Takes a key's hash, or a reducer, for each record. */
  add(routes: Int32Array, count: number): void {
    let { ordered, unordered } = this;
    for (let row = 0; row < count; row++) {
      const spread = Math.imul(routes[row] + 1, 0x9e3779b1);
      const mixed = spread ^ (spread >>> 15);
      unordered = (unordered + mixed) | 0;
      ordered = (ordered + unordered) | 0;
    }
    this.ordered = ordered;
    this.unordered = unordered;
  }
}
