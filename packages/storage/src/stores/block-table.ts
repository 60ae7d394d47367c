import type { BlockId } from "@hibana/core";

/** A map whose keys are blocks. */
export class BlockTable<Entry> {
  private readonly datasets = new Map<number, Map<number, Entry>>();

  get({ rddId, partition }: BlockId): Entry | undefined {
    return this.datasets.get(rddId)?.get(partition);
  }

  set({ rddId, partition }: BlockId, entry: Entry): void {
    this.datasets.set(rddId, (this.datasets.get(rddId) ?? new Map<number, Entry>()).set(partition, entry));
  }

  /** Returns what it removed. */
  delete(block: BlockId): Entry | undefined {
    const entry = this.get(block);
    const partitions = this.datasets.get(block.rddId);
    if (partitions?.delete(block.partition) && partitions.size === 0) this.datasets.delete(block.rddId);
    return entry;
  }

  blocksOf(rddId: number): BlockId[] {
    return [...(this.datasets.get(rddId)?.keys() ?? [])].map((partition) => ({ rddId, partition }));
  }

  blocks(): BlockId[] {
    return [...this.datasets.keys()].flatMap((rddId) => this.blocksOf(rddId));
  }
}
