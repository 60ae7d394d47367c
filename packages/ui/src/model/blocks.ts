import type { EventOf, RddInfo } from "@hibana/core";
import type { DatasetSummary } from "./run.ts";
import type { WatchedTables } from "./watched-tables.ts";

type Block = EventOf<"BlockUpdated">;

const REMEMBERED_DATASETS = 10_000;

/** Follows cached partitions, and sums them up by dataset and executor when asked. */
export class Blocks {
  private readonly infos = new Map<number, RddInfo>();
  private readonly byDataset = new Map<number, Map<string, Block>>();
  private readonly stale = new Set<number>();

  /** Blocks name their dataset only by id. */
  describe(rdd: RddInfo): void {
    this.infos.delete(rdd.id);
    if (this.infos.set(rdd.id, rdd).size <= REMEMBERED_DATASETS) return;
    const idle = this.infos.keys().find((id) => !this.byDataset.has(id));
    if (idle !== undefined) this.infos.delete(idle);
  }

  update(block: Block): void {
    const blocks = this.byDataset.get(block.rddId) ?? new Map<string, Block>();
    const key = `${block.partition} ${block.executorId}`;
    if (block.tier === null) blocks.delete(key);
    else blocks.set(key, block);
    if (blocks.size > 0) this.byDataset.set(block.rddId, blocks);
    else this.byDataset.delete(block.rddId);
    this.stale.add(block.rddId);
  }

  removeExecutor(executorId: string): void {
    for (const blocks of this.byDataset.values()) {
      for (const block of blocks.values()) if (block.executorId === executorId) this.update({ ...block, tier: null });
    }
  }

  settle(tables: WatchedTables): void {
    for (const id of this.stale) {
      const blocks = this.byDataset.get(id);
      if (blocks) tables.set("datasets", String(id), summarize(id, this.infos.get(id), [...blocks.values()]));
      else tables.drop("datasets", String(id));
    }
    this.stale.clear();
  }
}

function summarize(id: number, info: RddInfo | undefined, blocks: readonly Block[]): DatasetSummary {
  const copies = Array.from(
    Map.groupBy(blocks, (block) => block.executorId),
    ([executorId, held]) => {
      const copy = { executorId, blocks: held.length, memory: 0, disk: 0, offHeap: 0 };
      for (const { tier, bytes } of held) if (tier) copy[tier] += bytes;
      return copy;
    },
  );
  const cachedPartitions = new Set(blocks.map((block) => block.partition)).size;
  return {
    id,
    name: info?.name ?? info?.operation ?? `Dataset ${id}`,
    callSite: info?.callSite ?? "",
    level: info?.level?.name ?? "",
    numPartitions: info?.numPartitions ?? cachedPartitions,
    cachedPartitions,
    copies,
  };
}
