import type { Locality, Location } from "@hibana/core";
import { append, tally } from "../collections.ts";
import type { Placement } from "./attempt.ts";
import type { Executor, Executors } from "./executors.ts";

/** The levels at which a task can wait for a better place, nearest first. */
export const WAITING_LEVELS = ["process", "node", "rack"] as const;
export type WaitingLevel = (typeof WAITING_LEVELS)[number];

/** Where a set's tasks may not run. */
export interface Admission {
  barsStage(executor: Executor): boolean;
  barsTask(index: number, executor: Executor): boolean;
}

const KEY_AT = { process: "id", node: "host", rack: "rack" } as const;

/**
 * A set's tasks that wait to be launched, by where they would like to run. Each list is a stack. A task is in several,
 * and is taken out of the others only when it comes to their top.
 */
export class PendingTasks {
  size: number;
  /** Waiting tasks by the host that they prefer. */
  readonly hostCounts = new Map<string, number>();
  private readonly waiting: Uint8Array;
  private readonly all: number[];
  private indifferent: number[] = [];
  private readonly near: Record<WaitingLevel, Map<string, number[]>> = {
    process: new Map(),
    node: new Map(),
    rack: new Map(),
  };
  private preferences: (readonly Location[])[] | undefined;
  private readonly executors: Executors;

  constructor(count: number, executors: Executors) {
    this.size = count;
    this.executors = executors;
    this.waiting = new Uint8Array(count).fill(1);
    this.all = [];
    for (let index = count - 1; index >= 0; index--) this.all.push(index);
  }

  get isLocated(): boolean {
    return this.preferences !== undefined;
  }

  /** Until this is called, no task has a preference. */
  locate(preferences: (readonly Location[])[]): void {
    this.preferences = preferences;
    this.indifferent = [];
    for (let index = preferences.length - 1; index >= 0; index--) if (this.waiting[index]) this.file(index);
  }

  has(index: number): boolean {
    return this.waiting[index] === 1;
  }

  add(index: number): void {
    if (this.has(index)) return;
    this.waiting[index] = 1;
    this.size++;
    this.all.push(index);
    if (this.preferences) this.file(index);
  }

  delete(index: number): void {
    if (!this.has(index)) return;
    this.waiting[index] = 0;
    this.size--;
    this.countHosts(index, -1);
  }

  /** The next task to launch, if it could go anywhere. */
  peek(): number | undefined {
    return this.trim(this.all).at(-1);
  }

  /** Whether some task could be launched at this level, were the right executor free. */
  couldRunAt(level: WaitingLevel): boolean {
    const { byId, hosts, racks } = this.executors;
    const live = level === "process" ? byId : level === "node" ? hosts : racks;
    for (const [key, stack] of this.near[level]) {
      if (this.trim(stack).length === 0) this.near[level].delete(key);
      else if (live.has(key)) return true;
    }
    return false;
  }

  /** A task that one of these executors can run at exactly this locality. */
  find(locality: Locality, candidates: ReadonlySet<Executor>, admission: Admission): Placement | undefined {
    const shared = locality === "any" || !this.preferences ? this.all : this.indifferent;
    const stacks = locality === "any" || locality === "none" ? undefined : this.near[locality];
    if (stacks ? stacks.size === 0 : this.trim(shared).length === 0) return undefined;
    for (const executor of candidates) {
      const stack = stacks ? stacks.get(executor[KEY_AT[locality as WaitingLevel]] ?? "") : shared;
      if (!stack || admission.barsStage(executor)) continue;
      for (let position = this.trim(stack).length - 1; position >= 0; position--) {
        const index = stack[position];
        if (this.has(index) && !admission.barsTask(index, executor)) {
          return { index, executor, locality, speculative: false };
        }
      }
    }
    return undefined;
  }

  private trim(stack: number[]): number[] {
    while (stack.length > 0 && !this.has(stack[stack.length - 1])) stack.pop();
    return stack;
  }

  private file(index: number): void {
    const { hosts, racks, rackOfHost } = this.executors;
    let reachable = false;
    for (const { host, executorId } of this.preferences?.[index] ?? []) {
      const rack = rackOfHost.get(host);
      if (executorId !== undefined) append(this.near.process, executorId, index);
      append(this.near.node, host, index);
      if (rack !== undefined) append(this.near.rack, rack, index);
      reachable ||= hosts.has(host) || (rack !== undefined && racks.has(rack));
    }
    if (!reachable) this.indifferent.push(index);
    this.countHosts(index, 1);
  }

  private countHosts(index: number, change: number): void {
    const locations = this.preferences?.[index];
    if (!locations) return;
    for (let position = 0; position < locations.length; position++) {
      const { host } = locations[position];
      if (locations.findIndex((other) => other.host === host) === position) tally(this.hostCounts, host, change);
    }
  }
}
