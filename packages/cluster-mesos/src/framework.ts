import { FailureStreak, type Loss, type Room } from "@hibana/cluster";
import type { Demand } from "@hibana/core";
import type { Call, Events, FrameworkInfo, Offer, TaskInfo, Update } from "./protocol.ts";

const FAILURES_TO_EXCLUDE = 2;

export interface FrameworkTask extends TaskInfo {
  readonly agentId: string;
  /** Whether its agent has said that it holds it. */
  running: boolean;
}

export interface FrameworkOptions {
  readonly info: FrameworkInfo;
  readonly maxCores: number;
  readonly maxExecutors: number | undefined;
  readonly executorMemoryBytes: number;
  readonly refuseMs: number;
  /** Under dynamic allocation. */
  readonly initialExecutors: number | undefined;
}

/** An executor that is connected to the driver, and takes tasks. */
export interface ConnectedExecutor {
  readonly id: string;
  readonly containerId: string;
}

/** A driver's side of the offer protocol, with no I/O. A subclass decides what to run. */
export abstract class Framework {
  /** Set when the application should give up. */
  failure: string | undefined;
  /** Those that it has launched and still wants. */
  readonly tasks = new Map<string, FrameworkTask>();
  protected readonly options: FrameworkOptions;
  protected demand: Demand;
  #offers: readonly Offer[] = [];
  #updates: readonly Update[] = [];
  #responses = new Map<string, TaskInfo[]>();
  /** By agent. It avoids those at the limit. */
  readonly #failures = new FailureStreak(FAILURES_TO_EXCLUDE);
  #connected = new Set<string>();
  #sequence = 0;
  #nextTask = 0;
  /** What the master last heard it to want. */
  #announced = 0;
  /** The limit on executors at its last call. */
  #lastLimit = Infinity;
  #revive = false;
  #released = false;

  constructor(options: FrameworkOptions) {
    this.options = options;
    const none = new Map<string, number>();
    this.demand = {
      pendingTasks: 0,
      runningTasks: none,
      preferredHosts: none,
      targetExecutors: options.initialExecutors,
    };
  }

  /** How much more it would launch, in any unit. */
  abstract wanted(): number;
  protected abstract use(offers: readonly Offer[]): void;

  protected get executorLimit(): number {
    return Math.min(this.options.maxExecutors ?? Infinity, this.demand.targetExecutors ?? Infinity);
  }

  /** Whether a call should not wait for the next heartbeat. */
  get hasNews(): boolean {
    if (this.#released || this.#offers.length + this.#updates.length > 0) return true;
    const wanted = this.wanted();
    return this.#wantsMore(wanted) || (wanted === 0 && this.#announced > 0);
  }

  /** Whether it has nothing to answer. */
  get isAnswered(): boolean {
    return this.#offers.length === 0;
  }

  /** Adds what only the framework knows to the master's reason why it has nothing. */
  whyWaiting({ waiting }: Events): string | undefined {
    const excluded = this.#failures.placesAtLimit().join(", ");
    if (!waiting || !excluded) return waiting;
    return `${waiting} It avoids ${excluded}, where ${this.#failures.describe()}`;
  }

  setDemand(demand: Demand): void {
    this.demand = demand;
  }

  /** Catches up with the driver's executors. Call it before each call, and when they or the demand have changed. */
  review(executors: readonly ConnectedExecutor[], _nowMs: number): void {
    for (const { containerId } of executors)
      if (!this.#connected.has(containerId)) this.#failures.end(this.tasks.get(containerId)?.agentId);
    this.#connected = new Set(executors.map(({ containerId }) => containerId));
  }

  nextCall(): Call {
    const offers = this.#offers;
    this.#revive ||= this.#wantsMore(this.wanted());
    this.#lastLimit = this.executorLimit;
    this.#responses = new Map(offers.map(({ id }) => [id, []]));
    this.use(offers.filter(({ agentId }) => !this.#failures.isAtLimit(agentId)));
    this.#announced = this.wanted();
    this.#offers = [];
    this.#released = false;
    const refuseMs = this.#announced > 0 ? this.options.refuseMs : 0;
    return {
      _tag: "Call",
      info: this.options.info,
      sequence: this.#sequence++,
      revive: this.#revive,
      suppress: this.#announced === 0,
      responses: Array.from(this.#responses, ([offerId, tasks]) => ({
        offerId,
        tasks,
        refuseMs: tasks.length > 0 ? 0 : refuseMs,
      })),
      tasks: [...this.tasks.keys()],
      acknowledged: this.#updates.map(({ taskId, state }) => ({ taskId, state })),
    };
  }

  /** Gives the executors that were lost with their agents. An update that is repeated changes nothing. */
  hear(events: Events): Loss[] {
    this.#offers = events.offers;
    this.#updates = events.updates;
    this.#revive = false;
    const losses: Loss[] = [];
    for (const { taskId, state, reason } of events.updates) {
      const task = this.tasks.get(taskId);
      if (!task) continue;
      task.running = state === "running";
      if (task.running) continue;
      this.tasks.delete(taskId);
      this.#revive = true;
      if (state === "lost") losses.push({ containerId: taskId, reason });
      if (state === "failed") this.#fail(task.agentId, reason, events.agents);
    }
    return losses;
  }

  protected launch(offer: Offer, { cores, memoryBytes }: Room): FrameworkTask {
    const info = { id: `${this.options.info.id}-task-${this.#nextTask++}`, cores, memoryBytes };
    const task = { ...info, agentId: offer.agentId, running: false };
    this.#responses.get(offer.id)?.push(info);
    this.tasks.set(task.id, task);
    return task;
  }

  protected release(task: FrameworkTask): void {
    this.#released = this.tasks.delete(task.id) || this.#released;
  }

  /** Whether what it has declined may be of use after all. */
  #wantsMore(wanted: number): boolean {
    return wanted > this.#announced || (wanted > 0 && this.executorLimit > this.#lastLimit);
  }

  #fail(agentId: string, reason: string, agents: number): void {
    this.#failures.add(reason, agentId);
    if (this.#failures.isAtLimit(agentId) && this.#failures.isFatal(this.#connected.size, agents))
      this.failure = this.#failures.describe(" on every agent");
  }
}
