import { SerialQueue, type TaskCaller } from "@hibana/core";
import { BoundedMap, runtime } from "@hibana/runtime";
import { type ErrorReport, emptyMetrics, type TaskLaunch, type TaskOutcome, type TaskReport } from "@hibana/task";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type { RuntimeFiber } from "effect/Fiber";
import { Attempt, betweenTasks } from "./attempt.ts";
import type { Handler } from "./handlers.ts";
import type { StartedThread } from "./start-thread.ts";
import { toErrorReport, toPlainError } from "./thread/plain-error.ts";
import { post, receive } from "./thread/post.ts";
import {
  Cell,
  type FromThread,
  type PlanAhead,
  type Reply,
  type ThreadRequest,
  type ToThread,
} from "./thread/protocol.ts";
import { waitAtMost } from "./wait.ts";

/** How long a cancelled task has to stop by itself, and keep its thread. */
const CANCEL_GRACE_MS = 250;
/** How long to wait for a terminated thread, which may be inside a system call. */
const TERMINATE_WAIT_MS = 300;
/** Most programs exit once their context stops, which is much quicker than taking idle threads apart. */
const EXIT_FIRST_MS = 30;
const PLANS_REMEMBERED = 32;

export interface ThreadOwner {
  readonly handlers: ReadonlyMap<string, Handler<TaskCaller>>;
  fork<Value, Failure>(effect: Effect.Effect<Value, Failure>): RuntimeFiber<Value, Failure>;
  /** The stage's plan, unless it has to be waited for. */
  planAtHand(key: string): unknown;
  report(report: TaskReport): void;
  /** Takes back tasks that never started. */
  requeue(launches: readonly TaskLaunch[]): void;
  /** The thread has become ready, or has ended tasks. */
  changed(): void;
  /** The thread has been given up, and holds no task. */
  gone(thread: CoreThread, cause: ErrorReport | undefined): void;
}

export function reportOf(launch: TaskLaunch, outcome: TaskOutcome): TaskReport {
  return { taskId: launch.taskId, outcome, metrics: emptyMetrics() };
}

function uncaught(error: ErrorReport): ErrorReport {
  return { ...error, message: `Uncaught error: ${error.message}` };
}

function explainEnd(end: Error | number): ErrorReport {
  if (typeof end !== "number") return uncaught(toErrorReport(end));
  return { name: "ThreadExit", message: `The task ended its thread, as process.exit(${end}) does.`, stack: "" };
}

/** One worker thread, as the main thread sees it. */
export class CoreThread {
  readonly slot: number;
  /** Tasks that were dealt to it and have not been reported, oldest first. */
  readonly dealt: TaskLaunch[] = [];
  /** Whether it has loaded its code. */
  ready = false;
  retired = false;
  /** Whether its task has run for so long that no other should wait behind it. */
  slow = false;
  /** Whether it was given up but has not ended. Until it does, it keeps its slot and whatever its task had leased. */
  lingers = false;
  readonly #thread: StartedThread;
  readonly #owner: ThreadOwner;
  readonly #turns = new SerialQueue();
  readonly #plansMet = new BoundedMap<string, true>(PLANS_REMEMBERED);
  #dealtCount = 0;
  #lastSeenNext = 0;
  #attempt: Attempt | undefined;
  #cancelled: { readonly taskId: number; readonly timer: ReturnType<typeof setTimeout> } | undefined;
  #isDisposed = false;
  #onDisposed: (() => void) | undefined;
  #retirement: Promise<void> | undefined;

  constructor(slot: number, thread: StartedThread, owner: ThreadOwner) {
    this.slot = slot;
    this.#thread = thread;
    this.#owner = owner;
    thread.worker.on("message", () => this.readMail()).unref();
    thread.ended.then((end) => {
      this.lingers = false;
      this.readMail();
      return this.retire(explainEnd(end));
    });
  }

  post(message: ToThread): void {
    if (!this.retired) post(this.#thread.worker, message);
  }

  deal(launches: readonly TaskLaunch[]): void {
    this.post({ _tag: "Run", first: this.#dealtCount, launches, ahead: this.#planAhead(launches[0].planKey) });
    this.#dealtCount = (this.#dealtCount + launches.length) | 0;
    this.dealt.push(...launches);
  }

  /** Returns the tasks that have not started to the owner's queue. */
  takeBack(): void {
    const next = Atomics.exchange(this.#thread.cells, Cell.next, this.#dealtCount);
    const unstarted = (this.#dealtCount - next) | 0;
    if (unstarted > 0) this.#owner.requeue(this.dealt.splice(-unstarted));
  }

  /** Takes back what waits behind a task that was already running at the previous call. */
  checkProgress(): void {
    const next = Atomics.load(this.#thread.cells, Cell.next);
    if (next === this.#lastSeenNext && this.dealt.length > 1) {
      this.takeBack();
      this.slow = this.dealt.length > 0;
    }
    this.#lastSeenNext = next;
  }

  /** Stops the latest task to have started. Call `takeBack` first. */
  cancelLatest(): void {
    const { taskId } = this.dealt[this.dealt.length - 1];
    if (this.#cancelled?.taskId === taskId) return;
    clearTimeout(this.#cancelled?.timer);
    Atomics.store(this.#thread.cells, Cell.cancelled, taskId + 1);
    this.post({ _tag: "Abort" });
    this.slow = true;
    const force = (): void => {
      this.readMail();
      if (this.#cancelled?.taskId === taskId) void this.retire(undefined);
    };
    this.#cancelled = { taskId, timer: setTimeout(force, CANCEL_GRACE_MS) };
  }

  readMail(): void {
    if (this.retired) return;
    this.#collect();
    this.#turns.run();
    this.#owner.changed();
  }

  /** Runs the disposers of the thread's executor-local state. */
  dispose(): Promise<unknown> {
    if (!this.ready || this.retired) return Promise.resolve();
    const { promise: disposed, resolve } = Promise.withResolvers<void>();
    this.#onDisposed = resolve;
    this.post({ _tag: "Dispose" });
    return Promise.race([this.#thread.ended, disposed]);
  }

  /** Ends the thread. Its running task fails with `cause`, or else counts as killed. */
  retire(cause: ErrorReport | undefined): Promise<void> {
    this.#retirement ??= this.#terminate(cause);
    return this.#retirement;
  }

  #planAhead(key: string): PlanAhead | undefined {
    if (this.#plansMet.has(key)) return undefined;
    this.#plansMet.set(key, true);
    const plan = this.#owner.planAtHand(key);
    return plan === undefined ? undefined : { key, plan };
  }

  async #terminate(cause: ErrorReport | undefined): Promise<void> {
    this.retired = true;
    this.takeBack();
    Atomics.store(this.#thread.cells, Cell.retired, 1);
    this.#wake();
    this.#collect();
    const { worker, ended } = this.#thread;
    const end = (): unknown =>
      runtime.canStopBusyThreads ? worker.terminate() : post<ToThread>(worker, { _tag: "Exit" });
    if (this.#isDisposed && this.dealt.length === 0) {
      setTimeout(end, EXIT_FIRST_MS).unref();
    } else {
      end();
      this.lingers = !(await waitAtMost(TERMINATE_WAIT_MS, ended));
    }
    this.#collect();
    this.#thread.mail.close();
    this.#turns.add(() => this.#endAbruptly(cause));
    await new Promise<void>((resolve) => this.#turns.add(resolve).run());
    this.#owner.gone(this, cause);
  }

  #endAbruptly(cause: ErrorReport | undefined): RuntimeFiber<void> | undefined {
    const [running] = this.dealt;
    if (!running) {
      const stoppedLate = cause && this.ready && `a finished task stopped its thread: ${cause.stack || cause.message}`;
      return stoppedLate ? this.#owner.fork(Effect.logError(stoppedLate)) : undefined;
    }
    if (this.lingers) {
      const attempt = this.#attempt;
      this.#attempt = undefined;
      this.#thread.ended.then(() => this.#owner.fork(attempt?.end(false) ?? Effect.void));
    }
    const killed = !cause || this.#cancelled?.taskId === running.taskId;
    return this.#end(
      reportOf(running, killed ? { _tag: "Killed" } : { _tag: "Failed", error: cause, retryable: true }),
    );
  }

  #collect(): void {
    const { mail } = this.#thread;
    for (let received = receive<FromThread>(mail); received; received = receive<FromThread>(mail)) {
      const message = received;
      this.#turns.add(() => this.#handle(message));
    }
  }

  #handle(message: FromThread): RuntimeFiber<unknown, unknown> | undefined {
    switch (message._tag) {
      case "Request":
        return this.#serve(message);
      case "Report":
        return this.#end(message.report);
      case "Ready":
        this.ready = true;
        break;
      case "Crashed":
        void this.retire(uncaught(message.error));
        break;
      case "Disposed":
        this.#isDisposed = true;
        this.#onDisposed?.();
    }
    return undefined;
  }

  #end(report: TaskReport): RuntimeFiber<void> | undefined {
    const cleanUp = this.#attempt?.end(report.outcome._tag === "Succeeded");
    this.#attempt = undefined;
    if (this.#cancelled?.taskId === report.taskId) {
      clearTimeout(this.#cancelled.timer);
      this.#cancelled = undefined;
    }
    const finish = (final: TaskReport): undefined => {
      this.dealt.shift();
      this.slow &&= this.#cancelled !== undefined;
      this.#owner.report(final);
    };
    if (!cleanUp) return finish(report);
    const failed = (cause: Cause.Cause<never>): TaskReport => ({
      ...report,
      outcome: { _tag: "Failed", error: toErrorReport(Cause.squash(cause)), retryable: true },
    });
    return this.#owner.fork(
      Effect.matchCause(cleanUp, { onSuccess: () => finish(report), onFailure: (cause) => finish(failed(cause)) }),
    );
  }

  #serve({ endpoint, request, wait }: ThreadRequest): RuntimeFiber<unknown, unknown> | undefined {
    const handler = this.#owner.handlers.get(endpoint);
    const [running] = this.dealt;
    if (running) this.#attempt ??= new Attempt(running, this.slot);
    const attempt = this.#attempt;
    const fiber = this.#owner.fork(
      Effect.suspend(() => {
        if (!handler) return Effect.fail(new Error(`The executor does not serve "${endpoint}".`));
        return handler(request, attempt ?? betweenTasks(endpoint, this.slot));
      }),
    );
    fiber.addObserver((exit) => this.#reply(wait, exit, handler));
    if (wait === "no") return fiber;
    attempt?.own(fiber);
    return undefined;
  }

  #reply(wait: ThreadRequest["wait"], exit: Exit.Exit<unknown, unknown>, handler?: Handler<TaskCaller>): void {
    if (this.retired) return;
    if (wait === "no") {
      if (Exit.isFailure(exit)) this.#owner.fork(Effect.logError("a task's message was not handled:", exit.cause));
      return;
    }
    const reply: Reply = Exit.isSuccess(exit)
      ? { value: exit.value }
      : { error: toPlainError(Cause.squash(exit.cause)) };
    try {
      if (wait === "blocked")
        post(this.#thread.mail, reply, Exit.isSuccess(exit) ? handler?.movable?.(exit.value) : undefined);
      else this.post({ _tag: "Reply", id: wait, reply });
    } catch (uncloneable) {
      this.#reply(wait, Exit.fail(uncloneable));
    }
    this.#wake();
  }

  #wake(): void {
    Atomics.add(this.#thread.cells, Cell.wake, 1);
    Atomics.notify(this.#thread.cells, Cell.wake);
  }
}
