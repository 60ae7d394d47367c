import type { ExecutorInfo } from "@hibana/core";
import { tally } from "../collections.ts";
import type { Attempt } from "./attempt.ts";

/** The room for queued tasks behind each core. The shortest tasks take one unit each. */
export const QUEUE_UNITS_PER_CORE = 128;

export class Executor {
  readonly id: string;
  readonly host: string;
  readonly rack: string | undefined;
  readonly memoryBytes: number;
  cores: number;
  resizeCount = 0;
  /** The tasks that have a core. */
  readonly running = new Set<Attempt>();
  /** The tasks that were launched ahead, in the order in which they will start. */
  readonly queued = new Set<Attempt>();
  queuedUnits = 0;
  /** Set when its queue was recalled, until one of its cores comes free. */
  stalled = false;
  /** Set once it has been released. */
  leaving = false;
  idleSince: number;

  constructor(info: ExecutorInfo, now: number) {
    this.id = info.id;
    this.host = info.host;
    this.rack = info.rack;
    this.memoryBytes = info.memoryBytes;
    this.cores = info.cores;
    this.idleSince = now;
  }

  get info(): ExecutorInfo {
    return { id: this.id, host: this.host, rack: this.rack, cores: this.cores, memoryBytes: this.memoryBytes };
  }

  get load(): number {
    return this.running.size + this.queued.size;
  }
}

/** The live executors, indexed by the room that they have. */
export class Executors {
  readonly byId = new Map<string, Executor>();
  /** Those with a free core. Each goes to the back when it is used, which spreads tasks out. */
  readonly free = new Set<Executor>();
  /** Those whose cores are all busy, and whose queue has room. */
  readonly roomy = new Set<Executor>();
  /** Executors on each host and in each rack. */
  readonly hosts = new Map<string, number>();
  readonly racks = new Map<string, number>();
  /** Remembered after a host's executors have gone, since its data may still be there. */
  readonly rackOfHost = new Map<string, string>();

  add(executor: Executor): void {
    this.byId.set(executor.id, executor);
    if (executor.rack !== undefined) this.rackOfHost.set(executor.host, executor.rack);
    this.count(executor, 1);
    this.refile(executor);
  }

  remove(executor: Executor): void {
    this.byId.delete(executor.id);
    this.count(executor, -1);
    this.retire(executor);
  }

  /** It gets no more tasks. */
  retire(executor: Executor): void {
    executor.leaving = true;
    this.refile(executor);
  }

  staying(): Executor[] {
    return [...this.byId.values()].filter((executor) => !executor.leaving);
  }

  /** Call it whenever an executor's load or size has changed. */
  refile(executor: Executor): void {
    this.free.delete(executor);
    this.roomy.delete(executor);
    if (executor.leaving) return;
    if (executor.load < executor.cores) this.free.add(executor);
    else if (!executor.stalled && executor.queuedUnits < executor.cores * QUEUE_UNITS_PER_CORE)
      this.roomy.add(executor);
  }

  private count(executor: Executor, change: number): void {
    tally(this.hosts, executor.host, change);
    if (executor.rack !== undefined) tally(this.racks, executor.rack, change);
  }
}
