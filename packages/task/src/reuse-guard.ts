import { isDeepStrictEqual } from "node:util";
import { copyValue, estimateBytes } from "@hibana/records";

const WATCHED_BYTES = 32 * 1024;

/**
 * Records are gathered into batches, so a generator that refills an object it has yielded (`yield chunk;
 * chunk.length = 0`) would spoil them. Copying every record is too slow: the first few show whether that is needed.
 */
export class ReuseGuard {
  private mode: "watching" | "copying" | "trusting";
  private readonly copies: unknown[] = [];
  private bytes = 0;

  constructor(mayReuse = true) {
    this.mode = mayReuse ? "watching" : "trusting";
  }

  /** Takes a record as soon as it is yielded, and gives what belongs in the batch. */
  take(record: unknown): unknown {
    if (this.mode === "trusting") return record;
    if (this.mode === "copying") return copyValue(record);
    try {
      this.copies.push(copyValue(record));
      this.bytes += estimateBytes(record);
    } catch {
      // A value that stays inside its stage need not be one that can be copied.
      this.mode = "trusting";
    }
    return record;
  }

  /** Takes the batch once it is full, and gives its records as they were when they were yielded. */
  settle(batch: unknown[]): unknown[] {
    if (this.mode !== "watching") return batch;
    const copies = this.copies.splice(0);
    const isReused = (record: unknown, row: number): boolean =>
      typeof record === "object" &&
      record !== null &&
      (record === batch[row - 1] || !isDeepStrictEqual(copyValue(record), copies[row]));
    if (batch.some(isReused)) {
      this.mode = "copying";
      return copies;
    }
    if (this.bytes > WATCHED_BYTES) this.mode = "trusting";
    return batch;
  }
}
