import { type Batch, hashKeys, mixHash, pairsOf, recordColumn } from "@hibana/records";
import type { Task } from "../contract/operator.ts";
import { Scatter } from "./scatter.ts";
import { SpillFile } from "./spill-file.ts";

const FAN_OUT = 16;

/** Keys that are still together after this many splits share a hash, and will never part. */
export const MAX_SPLITS = 8;

/** Splits pairs over files by key, so that each file can be worked on alone. Each `depth` splits differently. */
export class HashSpill {
  private readonly files: readonly SpillFile[];
  private readonly scatter: Scatter;
  private readonly salt: number;

  constructor(task: Task, depth: number) {
    this.files = Array.from({ length: FAN_OUT }, () => new SpillFile(task));
    this.scatter = new Scatter(FAN_OUT, (file, batch) => this.files[file].write(batch));
    this.salt = mixHash(depth + 1);
  }

  add(batch: Batch): void {
    const records = recordColumn(pairsOf(batch));
    const files = hashKeys(records.children[0]);
    for (let row = 0; row < files.length; row++) files[row] = mixHash(files[row] ^ this.salt) & (FAN_OUT - 1);
    this.scatter.add(records, files);
  }

  addAll(batches: Iterable<Batch>): void {
    for (const batch of batches) this.add(batch);
  }

  finish(): readonly SpillFile[] {
    this.scatter.finish();
    for (const file of this.files) file.finish();
    return this.files;
  }
}
