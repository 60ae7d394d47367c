import { askDriverAsync } from "../contract/host.ts";
import type { Task } from "../contract/operator.ts";
import { type CallLimits, TradePermits } from "../contract/permits.ts";

/** For this long after a grant, a task passes its permits from call to call. Then other tasks get their turn. */
const LEASE_MS = 2;

/** A task's queue for the driver's permits. Calls that start or end together share one message. */
export class Permits {
  private readonly task: Task;
  private readonly terms: CallLimits & { readonly rddId: number; readonly taskId: number };
  private readonly waiting: Array<{ resolve(): void; reject(error: unknown): void }> = [];
  private returned = 0;
  private leaseEndsAt = 0;
  private isAsking = false;
  private isScheduled = false;
  private isClosed = false;

  constructor(task: Task, rddId: number, { concurrency, ratePerSecond }: CallLimits) {
    this.task = task;
    this.terms = { concurrency, ratePerSecond, rddId, taskId: task.launch.taskId };
  }

  acquire(): Promise<void> {
    this.schedule();
    return new Promise((resolve, reject) => this.waiting.push({ resolve, reject }));
  }

  release(): void {
    if (this.waiting.length > 0 && !this.isClosed && performance.now() < this.leaseEndsAt) {
      this.waiting.shift()?.resolve();
      return;
    }
    this.returned++;
    this.schedule();
  }

  /** The driver takes back whatever a task still holds when it ends. */
  close(): void {
    this.isClosed = true;
  }

  private schedule(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    setImmediate(() => {
      this.isScheduled = false;
      if (!this.isClosed) void this.trade();
    });
  }

  private async trade(): Promise<void> {
    const { returned } = this;
    const wanted = this.isAsking ? 0 : this.waiting.length;
    if (wanted + returned === 0) return;
    this.returned = 0;
    this.isAsking ||= wanted > 0;
    try {
      const request = { ...this.terms, returned, wanted };
      const granted = await askDriverAsync(this.task.host, TradePermits, request);
      if (wanted === 0 || this.isClosed) return;
      // Under a rate, each call needs a permit of its own.
      if (this.terms.ratePerSecond === Infinity) this.leaseEndsAt = performance.now() + LEASE_MS;
      this.returned += Math.max(0, granted - this.waiting.length);
      for (const { resolve } of this.waiting.splice(0, granted)) resolve();
    } catch (error) {
      for (const { reject } of this.waiting.splice(0)) reject(error);
    }
    if (wanted > 0) this.isAsking = false;
    this.schedule();
  }
}
