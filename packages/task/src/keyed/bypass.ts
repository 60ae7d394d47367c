import { type Batch, hashKeys, keyColumn, pairs, pairsOf, undefinedColumn, valuesOf } from "@hibana/records";
import { type Callback, synchronousResult } from "../callbacks.ts";
import type { MapPrinter } from "./map-printer.ts";

/** Combining stops if this many rows have had so few repeated keys. */
const TRIAL_ROWS = 16_384;
const TRIAL_REPEATS = 0.05 * TRIAL_ROWS;

/** It starts again, for good, if this share of a run of sampled keys has been seen before. */
const REPEATED_SHARE = 0.25;
const RUN_LENGTH = 64;
const MAX_SAMPLE = 16_384;

/** Lets a map task's pairs past its combine, for as long as their keys hardly repeat. */
export class Bypass {
  private state: "trying" | "passing" | "over" = "trying";
  private rows = 0;
  /** The hashes, of all the keys so far, that have none of the mask's bits. */
  private sample = new Set<number>();
  /** High bits, as the low ones may have chosen the partition. */
  private mask = ~0 << 25;
  private sampled = 0;
  private repeats = 0;

  get isOpen(): boolean {
    return this.state === "passing";
  }

  /** Notes a batch that was combined, and says whether to stop. What has been combined must then be emitted first. */
  opensAfter(batch: Batch, keyCount: number): boolean {
    this.rows += batch.length;
    if (this.rows - keyCount > TRIAL_REPEATS) this.state = "over";
    if (this.state !== "trying") return false;
    if (this.rows >= TRIAL_ROWS) this.state = "passing";
    this.watch(hashKeys(keyColumn(pairsOf(batch))));
    return this.isOpen;
  }

  /** Makes each value a running result of its own. Without `hasValues`, only the keys count. */
  pass(input: Batch, start: Callback | undefined, hasValues: boolean, print: MapPrinter | undefined): Batch {
    const batch = pairsOf(input);
    const keys = keyColumn(batch);
    const hashes = hashKeys(keys);
    this.watch(hashes);
    const values = hasValues && (start || print) ? valuesOf(batch.values) : undefined;
    print?.addPairs(batch.length, hashes, values);
    if (!hasValues) return pairs(keys, undefinedColumn(batch.length));
    const results = start && values?.map((value) => synchronousResult("combining by key", start(value)));
    return pairs(keys, results ?? batch.values);
  }

  private watch(hashes: Int32Array): void {
    for (let row = 0; row < hashes.length; row++) {
      if ((hashes[row] & this.mask) === 0) this.note(hashes[row]);
    }
  }

  private note(hash: number): void {
    if (this.sample.size === this.sample.add(hash).size) this.repeats++;
    if (this.repeats >= REPEATED_SHARE * RUN_LENGTH) this.state = "over";
    if (++this.sampled % RUN_LENGTH === 0) this.repeats = 0;
    if (this.sample.size < MAX_SAMPLE) return;
    this.mask >>= 1;
    this.sample = new Set(this.sample.values().filter((each) => (each & this.mask) === 0));
  }
}
