import { append } from "../collections.ts";
import type { SchedulerContext } from "../machine.ts";
import type { Attempt, Placement } from "./attempt.ts";
import type { Executor } from "./executors.ts";
import type { Admission } from "./pending-tasks.ts";

/** The median is that of the latest successes, so that a check costs the same in a stage of any size. */
const SAMPLE_SIZE = 1024;

/** Finds one task set's stragglers, and places a second copy of each. */
export class Speculation {
  /** Tasks that wait for a copy. */
  readonly stragglers = new Set<number>();
  /** A task is copied once: if the copy fails or is denied its commit, another would fare no better. */
  private readonly copied = new Set<number>();
  private readonly used = new Map<number, Executor[]>();
  private readonly durations: number[] = [];
  private successes = 0;
  private readonly context: SchedulerContext;

  constructor(context: SchedulerContext) {
    this.context = context;
  }

  launched({ index, executor, speculative }: Placement): void {
    append(this.used, index, executor);
    if (speculative) this.copied.add(index);
    this.stragglers.delete(index);
  }

  succeeded(index: number, durationMs: number): void {
    this.durations[this.successes++ % SAMPLE_SIZE] = durationMs;
    this.used.delete(index);
  }

  findStragglers(attempts: Iterable<Attempt>, numTasks: number): void {
    const { settings, now } = this.context;
    if (this.successes < Math.max(1, Math.floor(settings.get("speculation.quantile") * numTasks))) return;
    const median = Float64Array.from(this.durations).sort()[this.durations.length >> 1];
    const limit = Math.max(settings.get("speculation.multiplier") * median, settings.get("speculation.minTaskRuntime"));
    for (const { index, startedAt, killed } of attempts) {
      if (!killed && now - (startedAt ?? now) > limit && !this.copied.has(index)) this.stragglers.add(index);
    }
  }

  /** A copy goes to a host that its task has never used or, in a cluster of one host, to such an executor. */
  place(admission: Admission): Placement | undefined {
    const key = this.context.executors.hosts.size > 1 ? "host" : "id";
    for (const index of this.stragglers) {
      for (const executor of this.context.executors.free) {
        const isFresh = !this.used.get(index)?.some((used) => used[key] === executor[key]);
        if (isFresh && !admission.barsStage(executor) && !admission.barsTask(index, executor)) {
          return { index, executor, locality: "any", speculative: true };
        }
      }
    }
    return undefined;
  }
}
