import { FailureStreak, type Loss } from "@hibana/cluster";
import { Asks } from "./asks.ts";
import type {
  Allocate,
  Allocation,
  ApplicationStanding,
  DriverBriefing,
  ExecutorDemand,
  ExecutorPlan,
  Grant,
} from "./protocol.ts";

export type Attempt = Pick<Allocate, "applicationId" | "attemptId">;

/** An application master's decisions, with no I/O: what to ask for, and which grants to use. */
export class ContainerBook {
  /** Set when the application should give up. */
  failure: string | undefined;
  readonly #attempt: Attempt;
  readonly #plan: ExecutorPlan;
  /** Containers whose executors are starting or running. */
  readonly #held = new Map<string, Grant>();
  readonly #released = new Set<string>();
  #pending = new Asks();
  #sequence = 0;
  #heard: readonly string[] = [];
  #lost: Loss[] = [];
  #preempting: readonly string[] = [];
  #standing: ApplicationStanding | undefined;
  readonly #failures = new FailureStreak(Infinity);

  constructor(attempt: Attempt, plan: ExecutorPlan) {
    this.#attempt = attempt;
    this.#plan = plan;
  }

  briefing(): DriverBriefing {
    return { lost: this.#lost, preempting: this.#preempting, standing: this.#standing };
  }

  /** The next allocate call, given the driver's answer to the briefing. A silent driver gets no more executors. */
  call(demand: ExecutorDemand | undefined): Allocate {
    this.#pending = demand ? this.#hearDriver(demand) : new Asks();
    return {
      _tag: "Allocate",
      ...this.#attempt,
      ownerId: this.#plan.driver.applicationId,
      sequence: this.#sequence++,
      size: this.#plan.container,
      hosts: [...this.#pending.hosts],
      anywhere: this.#pending.anywhere,
      held: [...this.#held.keys()],
      released: [...this.#released],
      heard: this.#heard,
    };
  }

  /** Gives the containers in which to start executors. Grants match by host, then rack, then anywhere, or go back. */
  hear({ granted, completed, preempting, racks, standing }: Allocation): Grant[] {
    for (const { containerId, exit, lost } of completed) {
      if (lost) this.#lost.push({ containerId, reason: exit.reason });
      if (this.#held.delete(containerId) && exit.outcome === "failed") this.#failures.add(exit.reason);
      this.#released.delete(containerId);
    }
    this.#heard = completed.map(({ containerId }) => containerId);
    this.#preempting = preempting;
    this.#standing = standing;

    const rackOf = new Map(racks);
    const { hosts } = this.#pending;
    const distance = ({ host, rack }: Grant): number =>
      hosts.has(host) ? 0 : racks.some(([, asked]) => asked === rack) ? 1 : 2;
    const unmatched = new Set(granted.filter(({ id }) => !this.#held.has(id) && !this.#released.has(id)));
    const matched: Grant[] = [];
    for (const [level, reach] of (["host", "rack", "any"] as const).entries()) {
      for (const grant of unmatched) {
        if (distance(grant) > level || !this.#pending.take(grant, reach, (host) => rackOf.get(host))) continue;
        unmatched.delete(grant);
        matched.push(grant);
        this.#held.set(grant.id, grant);
      }
    }
    for (const { id } of unmatched) this.#released.add(id);
    return matched;
  }

  /** For a container whose node did not start it. */
  giveBack(containerId: string): void {
    if (this.#held.delete(containerId)) this.#released.add(containerId);
  }

  #hearDriver(demand: ExecutorDemand): Asks {
    this.#lost = [];
    this.#failures.noteRegistered(demand.registered);
    this.#failures.limit = this.#plan.maxFailures ?? Math.max(3, 2 * demand.executors);
    if (this.#failures.isFatal(demand.connected)) this.failure = this.#failures.describe();
    return this.#failures.isAtLimit() ? new Asks() : this.#asksFor(demand);
  }

  /** The target, less what is starting or running. Hosts get requests in proportion to the tasks that wait for them. */
  #asksFor({ executors, hosts: tasksByHost }: ExecutorDemand): Asks {
    const heldOn = Map.groupBy(this.#held.values(), (grant) => grant.host);
    const tasks = tasksByHost.reduce((sum, [, count]) => sum + count, 0);
    const tasksEach = Math.max(this.#plan.executor.cores, tasks / executors);
    let missing = Math.max(0, executors - this.#held.size);
    const hosts: [string, number][] = [];
    for (const [host, count] of tasksByHost.toSorted(([, a], [, b]) => b - a)) {
      const wanted = Math.min(missing, Math.ceil(count / tasksEach) - (heldOn.get(host)?.length ?? 0));
      if (wanted <= 0) continue;
      hosts.push([host, wanted]);
      missing -= wanted;
    }
    return new Asks(hosts, missing);
  }
}
