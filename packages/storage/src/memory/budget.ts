import { invariant } from "@hibana/core";
import type { Tenant } from "@hibana/task";

export interface Limits {
  readonly budget: number;
  /** Execution never evicts cached blocks below this, and shuffle output never grows beyond it. */
  readonly protectedBytes: number;
  /** The most that cached blocks and shuffle output may hold together. */
  readonly storageLimit: number;
  readonly executionLimit: number;
  readonly cores: number;
}

/** Some storage memory. Only `MemoryBudget` changes it. */
export interface Holding {
  readonly tenant: Tenant;
  bytes: number;
  pins: number;
}

const STORAGE_CEILING = 0.75;

/**
 * Storage may borrow from execution only if pages can be given back to the operating system. Otherwise a page that was
 * once touched stays resident, and each side keeps to its own share.
 */
export function limitsFor(budget: number, storageFraction: number, cores: number, canReturnPages: boolean): Limits {
  const protectedBytes = Math.floor(budget * storageFraction);
  return {
    budget,
    protectedBytes,
    storageLimit: canReturnPages ? Math.max(protectedBytes, Math.floor(budget * STORAGE_CEILING)) : protectedBytes,
    executionLimit: canReturnPages ? budget : budget - protectedBytes,
    cores,
  };
}

/**
 * The accounts of one budget. It does no I/O: a plan names what must be evicted before a request fits, which is nothing
 * if it fits already, and a plan of `undefined` is a refusal.
 */
export class MemoryBudget<Held extends Holding> {
  readonly stored = { cache: 0, shuffle: 0 };
  executionBytes = 0;
  private readonly limits: Limits;
  /** Holdings that may be evicted, least recently used first. */
  private readonly unpinned = { cache: new Set<Held>(), shuffle: new Set<Held>() };
  private readonly pinnedBytes = { cache: 0, shuffle: 0 };
  private readonly unpinnedByTenant = { cache: new Map<number, number>(), shuffle: new Map<number, number>() };
  private readonly tasks = new Map<number, number>();

  constructor(limits: Limits) {
    this.limits = limits;
  }

  /** Shuffle output may push out only other shuffles' output, which moves to disk and so is never lost. */
  planStorage(tenant: Tenant, bytes: number): Held[] | undefined {
    const { budget, storageLimit, protectedBytes } = this.limits;
    const storage = this.stored.cache + this.stored.shuffle + bytes;
    const excess = Math.max(storage + this.executionBytes - budget, storage - storageLimit);
    if (tenant.kind === "cache") return this.chooseVictims(excess, Infinity, tenant);
    return this.chooseVictims(Math.max(excess, this.stored.shuffle + bytes - protectedBytes), 0, tenant);
  }

  planExecution(taskId: number, bytes: number): Held[] | undefined {
    if (!this.tasks.has(taskId) || this.heldBy(taskId) + bytes > this.shareOf(taskId)) return undefined;
    const excess = this.stored.cache + this.stored.shuffle + this.executionBytes + bytes - this.limits.budget;
    return this.chooseVictims(excess, this.stored.cache - this.limits.protectedBytes);
  }

  heldBy(taskId: number): number {
    return this.tasks.get(taskId) ?? 0;
  }

  startTask(taskId: number): void {
    invariant(!this.tasks.has(taskId), "a task has one account");
    this.tasks.set(taskId, 0);
  }

  /** Adds to a task's execution memory, or takes from it. */
  charge(taskId: number, bytes: number): void {
    if (!this.tasks.has(taskId)) return;
    const held = Math.max(0, this.heldBy(taskId) + bytes);
    this.executionBytes += held - this.heldBy(taskId);
    this.tasks.set(taskId, held);
  }

  endTask(taskId: number): void {
    this.executionBytes -= this.heldBy(taskId);
    this.tasks.delete(taskId);
  }

  /** A holding starts with no bytes, and ends by being resized to none. */
  resize(holding: Held, bytes: number): void {
    this.count(holding, -1);
    holding.bytes = bytes;
    this.count(holding, 1);
  }

  /** Adds a pin or takes one away. A holding that loses its last pin becomes the most recently used. */
  pin(holding: Held, change: 1 | -1): void {
    invariant(holding.pins + change >= 0, "a pin is taken away once");
    this.count(holding, -1);
    holding.pins += change;
    this.count(holding, 1);
  }

  private count(holding: Held, sign: 1 | -1): void {
    if (holding.bytes === 0) return;
    const { kind, id } = holding.tenant;
    this.stored[kind] += sign * holding.bytes;
    if (holding.pins > 0) {
      this.pinnedBytes[kind] += sign * holding.bytes;
      return;
    }
    if (sign > 0) this.unpinned[kind].add(holding);
    else this.unpinned[kind].delete(holding);
    const total = (this.unpinnedByTenant[kind].get(id) ?? 0) + sign * holding.bytes;
    if (total === 0) this.unpinnedByTenant[kind].delete(id);
    else this.unpinnedByTenant[kind].set(id, total);
  }

  /**
   * Each of N tasks may hold 1/N of what execution could have. Tasks cannot wait for one another to spill, so half of an
   * even share is also set aside for every other core, busy or not.
   */
  private shareOf(taskId: number): number {
    const { budget, protectedBytes, executionLimit } = this.limits;
    const immovable = Math.max(Math.min(this.stored.cache, protectedBytes), this.pinnedBytes.cache);
    const pool = Math.min(executionLimit, budget - immovable - this.pinnedBytes.shuffle);
    const tasks = this.tasks.size;
    const cores = Math.max(this.limits.cores, tasks);
    const least = pool / (2 * cores);
    let others = (cores - tasks) * least;
    for (const [id, held] of this.tasks) if (id !== taskId) others += Math.max(held, least);
    return Math.min(pool / tasks, pool - others);
  }

  /** Shuffle output goes first, and then at most `cacheAllowance` bytes of cached blocks. */
  private chooseVictims(excess: number, cacheAllowance: number, spared?: Tenant): Held[] | undefined {
    const victims: Held[] = [];
    let needed = excess;
    for (const kind of ["shuffle", "cache"] as const) {
      const sparedId = spared?.kind === kind ? spared.id : -1;
      const others = this.stored[kind] - this.pinnedBytes[kind] - (this.unpinnedByTenant[kind].get(sparedId) ?? 0);
      let allowance = kind === "cache" ? Math.min(others, cacheAllowance) : others;
      for (const holding of this.unpinned[kind]) {
        if (needed <= 0 || allowance <= 0) break;
        if (holding.tenant.id === sparedId) continue;
        allowance -= holding.bytes;
        if (allowance < 0) break;
        victims.push(holding);
        needed -= holding.bytes;
      }
    }
    return needed <= 0 ? victims : undefined;
  }
}
