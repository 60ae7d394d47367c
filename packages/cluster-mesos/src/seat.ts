import type { FrameworkTask } from "./framework.ts";

/** Tells the scheduler how many tasks an executor may be given, and the executor how many it may run. */
export type Resize = (executorId: string, cores: number, threads: number) => void;

/** A fine-grained executor, and the cores that it has on loan. */
export class Seat {
  readonly executor: FrameworkTask;
  /** Set once it has reached the driver. */
  executorId: string | undefined;
  /** Set once it takes no more tasks. */
  closing = false;
  loans: FrameworkTask[] = [];
  /** How many of the loans go back as soon as no task runs on them. */
  returning = 0;
  /** The engine's tasks that have a core here, and those together with the ones queued behind them. */
  running = 0;
  load = 0;
  /** Resizes that the scheduler has acted on, and those that it was told of. */
  confirmed = 0;
  #resizes = 0;
  #cores: number;
  #threads: number;

  constructor(executor: FrameworkTask) {
    this.executor = executor;
    this.#cores = executor.cores;
    this.#threads = executor.cores;
  }

  /** The loans that it keeps. */
  get kept(): number {
    return this.loans.length - this.returning;
  }

  /** The cores that it has or is about to have, with no task for them yet. */
  get spare(): number {
    return this.closing ? 0 : Math.max(0, this.executor.cores + this.kept - this.load);
  }

  get isOpen(): boolean {
    return this.executorId !== undefined && !this.closing;
  }

  /** Whether the scheduler knows of a free core here. */
  get hasFreeCore(): boolean {
    return this.isOpen && this.confirmed >= this.#resizes && this.#cores > this.load;
  }

  /**
   * Gives the loans that can go back now. The scheduler is told first and the executor last, so that no task is ever
   * launched for a core that has gone.
   */
  settle(resize: Resize): FrameworkTask[] {
    const returned: FrameworkTask[] = [];
    this.returning = this.closing ? this.loans.length : Math.min(this.returning, this.loans.length);
    const usable = (): number => this.executor.cores + this.loans.filter((loan) => loan.running).length;
    for (; this.returning > 0; this.returning--) {
      const isUnlisted = !this.isOpen || (this.confirmed >= this.#resizes && this.#cores < usable());
      const staging = this.loans.findLastIndex((loan) => !loan.running);
      if (staging < 0 && !(isUnlisted && this.running < usable())) break;
      returned.push(...this.loans.splice(staging, 1));
    }
    const threads = usable();
    const cores = Math.min(threads, this.executor.cores + this.kept);
    if (this.isOpen && (cores !== this.#cores || threads !== this.#threads)) {
      [this.#cores, this.#threads] = [cores, threads];
      this.#resizes++;
      resize(this.executorId as string, cores, threads);
    }
    return returned;
  }
}
