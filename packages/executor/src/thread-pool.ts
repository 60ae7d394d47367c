import { runtime } from "@hibana/runtime";
import type { ErrorReport, TaskLaunch, TaskReport } from "@hibana/task";
import { CoreThread, reportOf, type ThreadOwner } from "./core-thread.ts";
import { EAGER_THREADS, startThread } from "./start-thread.ts";
import type { ThreadSetup } from "./thread/protocol.ts";
import { waitAtMost } from "./wait.ts";

/** The most tasks that a thread holds at a time. */
const MAX_DEALT = 256;
/** How often to look at threads that hold several tasks, as those ring only when they run out. */
const POLL_MS = 2;
const DISPOSE_WAIT_MS = 3000;

export interface PoolOptions extends Pick<ThreadOwner, "handlers" | "fork" | "planAtHand"> {
  readonly cores: number;
  readonly threadEntry: URL | undefined;
  onReports(reports: readonly TaskReport[]): void;
  readonly onRunaway: (() => void) | undefined;
}

/** Runs tasks on worker threads, in order, at most `cores` at a time. Threads obey no `Clock`, so its timers are real. */
export class ThreadPool {
  readonly #options: PoolOptions;
  readonly #owner: ThreadOwner;
  readonly #threads = new Set<CoreThread>();
  #lingering: CoreThread[] = [];
  #cores: number;
  #setup: Omit<ThreadSetup, "slot"> | undefined;
  #queue: TaskLaunch[] = [];
  #reports: TaskReport[] = [];
  #settling = false;
  #stopped = false;
  #poll: ReturnType<typeof setTimeout> | undefined;
  /** Threads never hold the process open. This does, while there are tasks. */
  readonly #keepAlive = setInterval(() => {}, 2 ** 30).unref();

  constructor(options: PoolOptions) {
    this.#options = options;
    this.#cores = options.cores;
    this.#owner = {
      ...options,
      report: (report) => this.#report(report),
      requeue: (launches) => {
        this.#queue = launches.concat(this.#queue);
      },
      changed: () => this.#settleSoon(),
      gone: (thread, cause) => this.#onGone(thread, cause),
    };
    this.#grow(Math.min(Math.max(options.cores, 1), EAGER_THREADS));
  }

  /** Until this is called, threads only load their code. */
  open(setup: Omit<ThreadSetup, "slot">): void {
    this.#setup = setup;
    for (const thread of this.#threads) this.#setUp(thread);
  }

  launch(launches: readonly TaskLaunch[]): void {
    for (const launch of launches) this.#queue.push(launch);
    this.#dispatch();
  }

  kill(taskIds: readonly number[]): void {
    const doomed = new Set(taskIds);
    for (const thread of this.#threads) {
      if (thread.retired || !thread.dealt.some((launch) => doomed.has(launch.taskId))) continue;
      thread.takeBack();
      if (doomed.has(thread.dealt.at(-1)?.taskId ?? -1)) thread.cancelLatest();
    }
    for (const launch of this.#queue) if (doomed.has(launch.taskId)) this.#report(reportOf(launch, { _tag: "Killed" }));
    this.#queue = this.#queue.filter((launch) => !doomed.has(launch.taskId));
    this.#dispatch();
  }

  /** Kills only those that have not started. */
  recall(taskIds: readonly number[]): void {
    for (const thread of this.#threads) thread.takeBack();
    const unstarted = new Set(this.#queue.map((launch) => launch.taskId));
    this.kill(taskIds.filter((taskId) => unstarted.has(taskId)));
  }

  /** Running tasks finish, and threads that are no longer needed stay warm. */
  resize(cores: number): void {
    if (cores < this.#cores) for (const thread of this.#threads) thread.takeBack();
    this.#cores = cores;
    this.#dispatch();
  }

  forget(objectKeys: readonly string[]): void {
    for (const thread of this.#threads) if (thread.ready) thread.post({ _tag: "Forget", objectKeys });
  }

  /** Ends every thread, and reports nothing more. An orderly stop first gives the user's disposers their turn. */
  async stop(orderly: boolean): Promise<void> {
    if (this.#stopped) return;
    this.#stopped = true;
    clearTimeout(this.#poll);
    this.#keepAlive.ref();
    if (orderly) {
      this.kill([...this.#threads].flatMap((thread) => thread.dealt.map((launch) => launch.taskId)));
      await waitAtMost(DISPOSE_WAIT_MS, Promise.all([...this.#threads].map((thread) => thread.dispose())));
    }
    await Promise.all([...this.#threads].map((thread) => thread.retire(undefined)));
    clearInterval(this.#keepAlive);
  }

  #grow(count: number): void {
    for (let slot = 0; this.#threads.size < count; slot++) {
      this.#lingering = this.#lingering.filter((thread) => thread.lingers);
      if ([...this.#threads, ...this.#lingering].some((thread) => thread.slot === slot)) continue;
      const thread = new CoreThread(slot, startThread(this.#options.threadEntry), this.#owner);
      this.#threads.add(thread);
      this.#setUp(thread);
    }
  }

  #setUp(thread: CoreThread): void {
    if (this.#setup) thread.post({ _tag: "Setup", setup: { ...this.#setup, slot: thread.slot } });
  }

  #onGone(thread: CoreThread, cause: ErrorReport | undefined): void {
    this.#threads.delete(thread);
    if (thread.lingers) this.#lingering.push(thread);
    if (thread.lingers && !runtime.canStopBusyThreads && !this.#stopped) this.#options.onRunaway?.();
    if (cause && !thread.ready) {
      // Starting thread after thread would hang the job, so each that fails to start costs an attempt.
      const error = { ...cause, message: `A worker thread could not start. ${cause.message}` };
      const launch = this.#queue.shift();
      if (launch) this.#report(reportOf(launch, { _tag: "Failed", error, retryable: true }));
    }
    this.#settleSoon();
  }

  #report(report: TaskReport): void {
    this.#reports.push(report);
    this.#settleSoon();
  }

  #settleSoon(): void {
    if (this.#settling) return;
    this.#settling = true;
    queueMicrotask(() => {
      this.#settling = false;
      this.#dispatch();
      if (this.#reports.length > 0 && !this.#stopped) this.#options.onReports(this.#reports.splice(0));
    });
  }

  #dispatch(): void {
    if (this.#stopped) return;
    const usable = [...this.#threads].filter((thread) => thread.ready && !thread.retired);
    const busy = usable.filter((thread) => thread.dealt.length > 0);
    const idle = usable.filter((thread) => thread.dealt.length === 0).slice(0, Math.max(0, this.#cores - busy.length));
    if (this.#queue.length < idle.length) for (const thread of busy) if (thread.dealt.length > 1) thread.takeBack();
    this.#grow(Math.min(this.#cores, busy.length + this.#queue.length));
    // Tasks wait behind others only when no thread that is still starting could take them.
    const full = idle.length + busy.length === this.#cores;
    this.#deal(full ? [...idle, ...busy.filter((thread) => !thread.slow)] : idle);

    const threads = [...this.#threads];
    if (threads.some((thread) => thread.dealt.length > 1)) this.#poll ??= setTimeout(() => this.#lookIn(), POLL_MS);
    if (this.#queue.length > 0 || threads.some((thread) => thread.dealt.length > 0)) this.#keepAlive.ref();
    else this.#keepAlive.unref();
  }

  /** Deals as with cards, so that tasks start in about the order that they came. */
  #deal(threads: readonly CoreThread[]): void {
    const takers = threads.filter((thread) => thread.dealt.length <= MAX_DEALT / 2);
    const share = Math.min(MAX_DEALT / 2, Math.ceil(this.#queue.length / this.#cores));
    const launches = this.#queue.splice(0, share * takers.length);
    for (const [seat, thread] of takers.slice(0, launches.length).entries()) {
      thread.deal(launches.filter((_, index) => index % takers.length === seat));
    }
  }

  #lookIn(): void {
    this.#poll = undefined;
    for (const thread of this.#threads) {
      thread.readMail();
      thread.checkProgress();
    }
  }
}
