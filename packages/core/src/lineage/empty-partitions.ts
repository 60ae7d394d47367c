import type { Driver } from "../driver/driver.ts";
import { Misuse } from "../driver/origin.ts";
import type { EmptyPartition } from "../services/files.ts";
import { Accumulator } from "../shared/accumulator.ts";
import type { Dataset } from "./dataset.ts";

/** By dataset id, where the first record was of each source that had all its records skipped. */
const allSkipped = new WeakMap<Driver, Map<number, string>>();

/** Finds `onBadRecord: "skip"` to have skipped everything. No one task can tell. */
export class EmptyPartitions extends Accumulator<readonly EmptyPartition[]> {
  source = { id: -1, numPartitions: Infinity };
  readonly #driver: Driver;
  readonly #empty = new Map<number, string | undefined>();

  constructor(driver: Driver) {
    super(driver, [], (some, more) => [...some, ...more]);
    this.#driver = driver;
  }

  override add(partitions: readonly EmptyPartition[]): void {
    for (const [partition, firstSkipped] of partitions) this.#empty.set(partition, firstSkipped);
    if (this.#empty.size < this.source.numPartitions) return;
    const reason = [...this.#empty].sort(([a], [b]) => a - b).find(([, skipped]) => skipped)?.[1];
    if (reason) allSkipped.set(this.#driver, (allSkipped.get(this.#driver) ?? new Map()).set(this.source.id, reason));
  }
}

/** It goes by lineage, since a job that finds a cache or a shuffle in place does not read the source again. */
export function checkNotAllSkipped(dataset: Dataset): void {
  const reasons = allSkipped.get(dataset.driver);
  const reason = reasons && dataset.lineage.map(({ id }) => reasons.get(id)).find(Boolean);
  if (!reason) return;
  throw new Misuse(`"onBadRecord" skipped every record. Check the schema and the options. The first was in ${reason}.`);
}
