import type { CallLimits } from "@hibana/task";

export interface Grant<Ticket> {
  readonly ticket: Ticket;
  readonly count: number;
}

/** A timer that fires late may be made up for, by at most this much. */
const CATCH_UP_MS = 4;

/** One `mapAsync`'s permits: a pure state machine, to which time is an input. */
export class PermitPool<Ticket> {
  private readonly limits: CallLimits;
  private readonly held = new Map<number, number>();
  private waiting: Array<{ readonly taskId: number; readonly wanted: number; readonly ticket: Ticket }> = [];
  private inUse = 0;
  private nextStartAt = -Infinity;

  constructor(limits: CallLimits) {
    this.limits = limits;
  }

  ask(taskId: number, wanted: number, ticket: Ticket): void {
    this.waiting.push({ taskId, wanted, ticket });
  }

  giveBack(taskId: number, count: number): void {
    const held = this.held.get(taskId) ?? 0;
    const freed = Math.min(held, count);
    this.inUse -= freed;
    if (freed === held) this.held.delete(taskId);
    else this.held.set(taskId, held - freed);
  }

  /** Takes back all that the task holds, and answers what it was waiting for with nothing. */
  endTask(taskId: number): Grant<Ticket>[] {
    this.giveBack(taskId, Infinity);
    const dropped = this.waiting.filter((request) => request.taskId === taskId);
    this.waiting = this.waiting.filter((request) => request.taskId !== taskId);
    return dropped.map(({ ticket }) => ({ ticket, count: 0 }));
  }

  /** Shares what is free among the waiting tasks, first come first served. */
  grant(now: number): Grant<Ticket>[] {
    const intervalMs = 1000 / this.limits.ratePerSecond;
    const from =
      now - this.nextStartAt > CATCH_UP_MS + intervalMs ? now : Math.max(this.nextStartAt, now - CATCH_UP_MS);
    const due = from > now ? 0 : intervalMs === 0 ? Infinity : 1 + Math.floor((now - from) / intervalMs);
    const grants: Grant<Ticket>[] = [];
    let granted = 0;
    for (let free = Math.min(due, this.limits.concurrency - this.inUse); free > 0 && this.waiting.length > 0; ) {
      const share = Math.ceil(free / this.waiting.length);
      const [{ taskId, wanted, ticket }] = this.waiting.splice(0, 1);
      const count = Math.min(wanted, share);
      this.held.set(taskId, (this.held.get(taskId) ?? 0) + count);
      grants.push({ ticket, count });
      granted += count;
      free -= count;
    }
    this.inUse += granted;
    if (granted > 0) this.nextStartAt = from + granted * intervalMs;
    return grants;
  }

  /** When `grant` should be called again, if only the rate holds it back. */
  get wakeAt(): number | undefined {
    return this.waiting.length > 0 && this.inUse < this.limits.concurrency ? this.nextStartAt : undefined;
  }

  isIdle(now: number): boolean {
    return this.inUse === 0 && this.waiting.length === 0 && now >= this.nextStartAt;
  }
}
