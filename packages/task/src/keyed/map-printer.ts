import { absorb } from "@hibana/records";
import type { MapPrint } from "../contract/messages.ts";

/** Digests a map task's records and where each goes, whatever their batches. */
export class MapPrinter implements MapPrint {
  ordered = 0;
  unordered = 0;

  /** Takes each record's digest, and its reducer or its key's hash. */
  add(digests: Int32Array, routes: Int32Array): void {
    let { ordered, unordered } = this;
    for (let row = 0; row < digests.length; row++) {
      const placed = absorb(absorb(1, routes[row]), digests[row]);
      unordered = (unordered + placed) | 0;
      ordered = absorb(ordered, placed);
    }
    this.ordered = ordered;
    this.unordered = unordered;
  }
}
