import { type BlockId, invariant } from "@hibana/core";
import { cached } from "@hibana/runtime";
import { BlockTable } from "../stores/block-table.ts";
import type { BlockQuery, BlockUpdate } from "./protocol.ts";

interface Holders {
  readonly executors: Set<string>;
  /** An `OFF_HEAP` block belongs to a host, and any executor there can serve it. */
  readonly hosts: Set<string>;
  replicas: number;
}

/** Where every persisted partition is. It does no I/O. */
export class BlockDirectory {
  private readonly holders = new BlockTable<Holders>();
  private readonly executors = new Map<string, { readonly host: string; blocks: number }>();
  /** For each host, datasets that may have blocks in its shared memory, and whether those are still wanted. */
  private readonly offHeap = new Map<string, Map<number, "wanted" | "stale">>();

  executorIds(): string[] {
    return [...this.executors.keys()];
  }

  addExecutor(id: string, host: string): void {
    if (!this.executors.has(id)) this.executors.set(id, { host, blocks: 0 });
  }

  /** Returns the blocks that it held. */
  removeExecutor(id: string): BlockId[] {
    const lost = this.holdsBlocks(id) ? this.holders.blocks().filter((block) => this.forget(block, id)) : [];
    invariant(!this.holdsBlocks(id), "an executor's blocks are counted exactly");
    this.executors.delete(id);
    return lost;
  }

  holdsBlocks(id: string): boolean {
    return (this.executors.get(id)?.blocks ?? 0) > 0;
  }

  /** Gives `false` for old news, such as a late report from an executor that has been removed. */
  update({ executorId, block, tier, replicas }: BlockUpdate): boolean {
    const executor = this.executors.get(executorId);
    if (!executor) return false;
    if (tier === null) {
      this.holders.get(block)?.hosts.delete(executor.host);
      return this.forget(block, executorId);
    }
    const holders = cached(
      this.holders,
      block,
      (): Holders => ({ executors: new Set(), hosts: new Set(), replicas: 1 }),
    );
    holders.replicas = replicas ?? holders.replicas;
    if (tier === "offHeap") {
      holders.hosts.add(executor.host);
      const datasets = cached(this.offHeap, executor.host, () => new Map());
      if (!datasets.has(block.rddId)) datasets.set(block.rddId, "wanted");
    }
    if (!holders.executors.has(executorId)) executor.blocks++;
    holders.executors.add(executorId);
    return true;
  }

  /** Returns the copies that there were. */
  removeRdd(rddId: number): BlockQuery[] {
    for (const datasets of this.offHeap.values()) if (datasets.has(rddId)) datasets.set(rddId, "stale");
    return this.holders.blocksOf(rddId).flatMap((block) => {
      const executorIds = [...(this.holders.get(block)?.executors ?? [])];
      for (const id of executorIds) this.forget(block, id);
      this.holders.delete(block);
      return executorIds.map((executorId) => ({ block, executorId }));
    });
  }

  /** Removed datasets whose `OFF_HEAP` blocks nobody on this executor's host has dropped yet. */
  leftoversNear(id: string): number[] {
    return [...(this.offHeapNear(id) ?? [])].flatMap(([rddId, state]) => (state === "stale" ? [rddId] : []));
  }

  confirmDropped(id: string, rddId: number): void {
    if (this.offHeapNear(id)?.get(rddId) === "stale") this.offHeapNear(id)?.delete(rddId);
  }

  locations(block: BlockId): string[] {
    const holders = this.holders.get(block);
    if (!holders) return [];
    if (holders.hosts.size === 0) return [...holders.executors];
    const neighbours = [...this.executors].filter(([, { host }]) => holders.hosts.has(host)).map(([id]) => id);
    return [...new Set([...holders.executors, ...neighbours])];
  }

  /** Whether it has a copy, but fewer than its level asks for and the executors could hold. */
  isShortOfCopies(block: BlockId): boolean {
    const wanted = Math.min(this.holders.get(block)?.replicas ?? 0, this.executors.size);
    const count = wanted > 1 ? this.locations(block).length : 0;
    return count > 0 && count < wanted;
  }

  shortOfCopies(): BlockId[] {
    return this.holders.blocks().filter((block) => this.isShortOfCopies(block));
  }

  nearestFirst(block: BlockId, asker: string): string[] {
    const distance = (id: string): number => (id === asker ? 0 : this.shareHost(id, asker) ? 1 : 2);
    return this.locations(block).sort((a, b) => distance(a) - distance(b));
  }

  /** Other hosts come first, so that a replica outlives the asker's host, and partitions take turns among them. */
  peersFor(block: BlockId, asker: string): string[] {
    const others = this.executorIds().filter((id) => id !== asker);
    return [false, true].flatMap((isNear) => {
      const group = others.filter((id) => this.shareHost(id, asker) === isNear);
      return group.map((_, index) => group[(index + block.partition) % group.length]);
    });
  }

  private offHeapNear(id: string): Map<number, "wanted" | "stale"> | undefined {
    return this.offHeap.get(this.executors.get(id)?.host ?? "");
  }

  private shareHost(a: string, b: string): boolean {
    return this.executors.get(a)?.host === this.executors.get(b)?.host;
  }

  private forget(block: BlockId, id: string): boolean {
    const holders = this.holders.get(block);
    const executor = this.executors.get(id);
    const wasHeld = holders?.executors.delete(id) ?? false;
    if (wasHeld && executor) executor.blocks--;
    if (holders?.executors.size === 0 && holders.hosts.size === 0) this.holders.delete(block);
    return wasHeld;
  }
}
