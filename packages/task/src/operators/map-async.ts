import { setTimeout as sleep } from "node:timers/promises";
import { mayRefill } from "@hibana/closure";
import { detachValue, recordsOf, rows } from "@hibana/records";
import type { Callback } from "../callbacks.ts";
import type { Cursor, Operation, Task } from "../contract/operator.ts";
import type { CallLimits } from "../contract/permits.ts";
import { isThenable, wait } from "../cursor.ts";
import { RetriesExhausted } from "../failures.ts";
import { Permits } from "./permits.ts";
import { retryDelay } from "./retry-delay.ts";

interface Options extends CallLimits {
  readonly retries: number;
  readonly timeoutMs: number;
}

interface Args {
  readonly callback: Callback;
  readonly retryIf: Callback | undefined;
  readonly onError: "fail" | "skip" | Callback;
}

const MAX_TIMER_MS = 2 ** 31 - 1;

/** Results wait for earlier ones, so this many records for each permit may be under way. */
const WINDOW_PER_PERMIT = 8;

const SKIPPED = Symbol("skipped");

/** Makes one task's calls, each within the limits and with its own retries. */
class Caller {
  private readonly options: Options;
  private readonly args: Args;
  private readonly permits: Permits;
  private readonly active = new Set<AbortController>();
  private isStopped = false;

  constructor(task: Task, rddId: number, options: Options, args: Args) {
    this.options = options;
    this.args = args;
    this.permits = new Permits(task, rddId, options);
  }

  stop(): void {
    this.isStopped = true;
    this.permits.close();
    for (const controller of this.active) controller.abort(new Error("The task has ended or was cancelled"));
  }

  async resultOf(record: unknown): Promise<unknown> {
    const { onError, retryIf } = this.args;
    for (let tries = 1; ; tries++) {
      let delayMs: number | undefined;
      await this.permits.acquire();
      try {
        return await this.call(record).finally(() => this.permits.release());
      } catch (error) {
        if (this.isStopped) throw error;
        if (tries <= this.options.retries) delayMs = retryDelay(retryIf ? await retryIf(error) : true, error, tries);
        if (delayMs === undefined) {
          if (onError === "fail") throw error;
          return onError === "skip" ? SKIPPED : await onError(error, record);
        }
      }
      await this.abortable((signal) => sleep(Math.min(delayMs, MAX_TIMER_MS), undefined, { signal }));
    }
  }

  private call(record: unknown): Promise<unknown> {
    const { callback } = this.args;
    // A try that changes its record and then fails must not spoil the next.
    const own = this.options.retries > 0 ? detachValue(record) : record;
    const work = (signal: AbortSignal): unknown => callback(own, signal);
    const workAndCopy = (signal: AbortSignal): unknown => {
      const result = work(signal);
      return isThenable(result) ? result.then(detachValue) : detachValue(result);
    };
    return this.abortable(mayRefill(callback, "results") ? workAndCopy : work, this.options.timeoutMs);
  }

  private async abortable(work: (signal: AbortSignal) => unknown, timeoutMs = Infinity): Promise<unknown> {
    const controller = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    this.active.add(controller);
    try {
      return await new Promise((resolve, reject) => {
        const timeOut = (): void => {
          const error = new DOMException(`The call took longer than timeoutMs (${timeoutMs})`, "TimeoutError");
          reject(error);
          controller.abort(error);
        };
        if (timeoutMs <= MAX_TIMER_MS) timer = setTimeout(timeOut, timeoutMs);
        Promise.resolve(work(controller.signal)).then(resolve, reject);
      });
    } finally {
      clearTimeout(timer);
      this.active.delete(controller);
    }
  }
}

/** Results in the order of their records. */
class Window {
  readonly slots: Array<{ result?: readonly [unknown] }> = [];
  given = 0;
  private failure: RetriesExhausted | undefined;
  private wake = (): void => {};

  add(result: Promise<unknown>): void {
    const slot: (typeof this.slots)[number] = {};
    this.slots.push(slot);
    result.then(
      (value) => {
        slot.result = [value];
        if (slot === this.slots[0]) this.wake();
      },
      (cause) => {
        this.failure ??= new RetriesExhausted("A record has used up its tries", { cause });
        this.wake();
      },
    );
  }

  /** Waits for the first result, and gives all that are ready. Any record's failure ends the wait at once. */
  *shift(): Cursor {
    const isReady = (): boolean => this.failure !== undefined || this.slots[0].result !== undefined;
    const { promise, resolve } = Promise.withResolvers<void>();
    this.wake = resolve;
    // Waiting a turn longer lets calls that end together share a batch.
    if (!isReady()) yield* wait(promise.then(() => new Promise(setImmediate)));
    if (this.failure) throw this.failure;
    const pending = this.slots.findIndex((slot) => !slot.result);
    const ready = this.slots.splice(0, pending < 0 ? this.slots.length : pending);
    const results = ready.map((slot) => slot.result?.[0]).filter((value) => value !== SKIPPED);
    this.given += results.length;
    yield rows(results);
  }
}

export function* mapAsync({ task, rddId, inputs, partition, options, args, wants }: Operation<Options, Args>): Cursor {
  const caller = new Caller(task, rddId, options, args);
  const window = new Window();
  // Calls may cost money, so none is made for a record that will not be read.
  const room = (): number =>
    Math.min(options.concurrency * WINDOW_PER_PERMIT, (wants.limit ?? Infinity) - window.given);
  task.defer(() => caller.stop());
  for (const step of inputs[0].read(partition)) {
    if (step instanceof Promise) {
      yield step;
      continue;
    }
    for (const record of recordsOf(step)) {
      while (window.slots.length >= room()) {
        if (window.slots.length === 0) return;
        yield* window.shift();
      }
      window.add(caller.resultOf(record));
    }
  }
  while (window.slots.length > 0) yield* window.shift();
}
