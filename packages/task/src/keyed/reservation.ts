import type { Task } from "../contract/operator.ts";

/** Every operator may use this much without asking, so that it always makes progress. */
const FREE_BYTES = 1 << 20;
const MIN_STEP_BYTES = 2 << 20;
/** What is asked for may push shuffle output to disk, whether it is used or not. */
const MAX_WISH_BYTES = 64 << 20;
/** Offsets are 32-bit, and larger structures are no faster than spilling. */
const MAX_BYTES = 1 << 30;

/**
 * Arrays grow by doubling, and the allocator is slow to give the old ones back. `settle` then leaves the surplus for the
 * operators that follow in the same task.
 */
const HEADROOM = 4;

/** One operator's share of execution memory. */
export class Reservation {
  private readonly task: Task;
  private readonly headroom: number;
  private held = 0;

  constructor(task: Task, headroom: number = HEADROOM) {
    this.task = task;
    this.headroom = headroom;
  }

  /** Whether a growing structure of this size may stay in memory. */
  allows(bytes: number): boolean {
    const { task } = this;
    if (bytes > task.metrics.peakMemoryBytes) task.metrics.peakMemoryBytes = bytes;
    const missing = (bytes - FREE_BYTES) * this.headroom - this.held;
    if (missing <= 0) return true;
    // Each request waits for the main thread, so a generous one comes first.
    const steps = [this.held, this.held / 8].map((wish) =>
      Math.ceil(Math.max(missing, MIN_STEP_BYTES, Math.min(wish, MAX_WISH_BYTES))),
    );
    const granted =
      bytes > MAX_BYTES ? undefined : [...new Set(steps)].find((step) => task.plugins.memory.acquire(task, step));
    this.held += granted ?? 0;
    return granted !== undefined;
  }

  /** Keeps only what a structure that has stopped growing needs. */
  settle(bytes: number): void {
    const surplus = Math.floor(this.held - bytes);
    if (surplus <= 0) return;
    this.task.plugins.memory.release(this.task, surplus);
    this.held -= surplus;
  }

  release(): void {
    this.settle(0);
  }
}
