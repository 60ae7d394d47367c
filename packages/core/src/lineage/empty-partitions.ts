import type { Driver } from "../driver/driver.ts";
import { Misuse } from "../driver/origin.ts";
import type { EmptyPartition } from "../services/files.ts";
import { Accumulator } from "../shared/accumulator.ts";

/** Fails the action that finds `onBadRecord: "skip"` to have skipped everything. No one task can tell. */
export class EmptyPartitions extends Accumulator<readonly EmptyPartition[]> {
  numPartitions = Infinity;
  readonly #empty = new Map<number, string | undefined>();

  constructor(driver: Driver) {
    super(driver, [], (some, more) => [...some, ...more]);
  }

  override add(partitions: readonly EmptyPartition[]): void {
    for (const [partition, firstSkipped] of partitions) this.#empty.set(partition, firstSkipped);
    if (this.#empty.size < this.numPartitions) return;
    const reason = [...this.#empty].sort(([a], [b]) => a - b).find(([, skipped]) => skipped)?.[1];
    if (!reason) return;
    throw new Misuse(
      `"onBadRecord" skipped every record. Check the schema and the options. The first was in ${reason}.`,
    );
  }
}
