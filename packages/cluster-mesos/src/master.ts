import {
  answerWorker,
  coresOf,
  isUsable,
  type JobStatus,
  type MasterCommand,
  type MasterMachine,
  NOTED,
  type NodeStatus,
  type StatusTable,
  type Submission,
  type Verdict,
} from "@hibana/cluster";
import { eventsFor, hearFramework, subscribe, wakeHolders, whyWaiting } from "./calls.ts";
import { makeOffers } from "./fairness.ts";
import { type Framework, isExecutor, Ledger, type Policy } from "./ledger.ts";
import type { Answer, Call, Reply, Request, Saved } from "./protocol.ts";
import { offerTables } from "./tables.ts";

/** Decides only who is offered what. Each framework decides what to run with it. */
export class MesosMaster implements MasterMachine<Request, Reply, Saved> {
  /** Until every agent that an earlier leader saved has reported or timed out, nothing is offered. */
  recovering = true;
  readonly #ledger: Ledger;

  constructor(term: number, saved: readonly Saved[], policy: Policy) {
    const ledger = new Ledger(term, policy);
    this.#ledger = ledger;
    ledger.restore(saved, (record) => {
      if (record._tag === "Driver") ledger.drivers.restore(record);
      else if (record._tag === "Framework") ledger.wake(ledger.add(record.info).info.id);
    });
    this.#allocate();
  }

  request(request: Request): Reply {
    const answer = this.#answer(request);
    this.#allocate();
    return { term: this.#ledger.term, answer };
  }

  submit(submission: Submission): Verdict {
    const verdict = this.#ledger.drivers.submit(submission);
    this.#allocate();
    return verdict;
  }

  kill(id: string): Verdict {
    const ledger = this.#ledger;
    const job = ledger.drivers.byId.get(id) ?? ledger.frameworks.get(id);
    if (job?.kind === "driver") ledger.drivers.kill(job);
    else if (job) ledger.end(job, "killed", "The application was killed on request.");
    return ledger.killVerdict(id, job !== undefined);
  }

  status(): { nodes: NodeStatus[]; jobs: JobStatus[]; tables: StatusTable[] } {
    const ledger = this.#ledger;
    const frameworks = ledger.frameworks.values().map((framework): JobStatus => {
      const { id, name } = framework.info;
      const waiting = whyWaiting(ledger, framework, this.recovering);
      const state = waiting ? "waiting" : "running";
      return { id, kind: "application", name, state, detail: waiting ?? "", cores: coresOf(framework) };
    });
    const jobs = [...ledger.drivers.status(), ...frameworks, ...ledger.ended.values()];
    return { nodes: ledger.nodes(), jobs, tables: offerTables(ledger) };
  }

  tick(elapsedMs: number): void {
    const ledger = this.#ledger;
    ledger.drivers.tick(elapsedMs);
    ledger.ageWorkers(elapsedMs);
    for (const framework of ledger.frameworks.values()) this.#age(framework, elapsedMs);
    this.#allocate();
  }

  takeCommands(): readonly MasterCommand<Saved>[] {
    return this.#ledger.takeCommands();
  }

  #age(framework: Framework, elapsedMs: number): void {
    const ledger = this.#ledger;
    for (const [agent, filter] of framework.filters) {
      filter.remainingMs -= elapsedMs;
      if (filter.remainingMs <= 0) ledger.changed = framework.filters.delete(agent);
    }
    for (const offer of framework.offers.values()) {
      offer.ageMs += elapsedMs;
      if (offer.ageMs <= ledger.policy.offerTimeoutMs) continue;
      ledger.withdraw(offer);
      framework.wantsOffers = false;
    }
    framework.silentMs += elapsedMs;
    // A driver may only be busy. Its executors can tell, and end if it has really gone.
    if (
      framework.silentMs > ledger.policy.workerTimeoutMs &&
      !this.recovering &&
      !framework.slots.values().some(isExecutor)
    )
      ledger.end(framework, "lost", `Its driver ${ledger.silence}.`);
  }

  #answer(request: Request): Answer {
    const ledger = this.#ledger;
    if (request._tag === "Call") return this.#onCall(request);
    if (request._tag === "Teardown") {
      const framework = ledger.frameworks.get(request.id);
      if (framework) ledger.end(framework, request.failure ? "failed" : "finished", request.failure ?? "");
      return NOTED;
    }
    return answerWorker(ledger, request, (agent) => {
      if (agent.draining) ledger.rescindOn(agent);
    });
  }

  #onCall(call: Call): Answer {
    const ledger = this.#ledger;
    const framework = subscribe(ledger, call.info);
    if (typeof framework === "string") return { _tag: "Refused", reason: framework };
    hearFramework(ledger, framework, call, this.recovering);
    this.#allocate();
    if (call.revive) wakeHolders(ledger, framework);
    return eventsFor(ledger, framework, this.recovering);
  }

  #allocate(): void {
    const ledger = this.#ledger;
    this.recovering &&= ledger.awaitsWorkers();
    if (this.recovering || !ledger.changed) return;
    if (ledger.drivers.byId.size > 0) ledger.drivers.place([...ledger.workers.values()].filter(isUsable));
    makeOffers(ledger);
    ledger.changed = false;
  }
}
