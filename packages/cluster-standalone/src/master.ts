import type { JobStatus, MasterCommand, MasterMachine, NodeStatus, Submission, Verdict } from "@hibana/cluster";
import { addApplication, applicationStatus, grantExecutors, hearApplication, newsFor } from "./applications.ts";
import { addDriver, driverStatus, killDriver, orderDriver, placeDriver, submitDriver } from "./drivers.ts";
import { Ledger, type Policy } from "./ledger.ts";
import type { Answer, ApplicationBeat, Reply, Request, Saved, WorkerBeat } from "./protocol.ts";
import { addWorker, hearWorker, NO_ORDERS, ordersFor, removeWorker, workerStatus } from "./workers.ts";

const NOTED: Answer = { _tag: "Noted" };

/**
 * The standalone master. It serves drivers and then applications, each in order of arrival, and lets every one take all
 * that it asks for before the next gets anything.
 */
export class StandaloneMaster implements MasterMachine<Request, Reply, Saved> {
  /** Until every worker and application that an earlier leader saved has reported or timed out, nothing is placed. */
  recovering = true;
  readonly #ledger: Ledger;

  constructor(term: number, saved: readonly Saved[], policy: Policy) {
    this.#ledger = new Ledger(term, policy);
    const orderOf = (record: Saved): number => (record._tag === "Worker" ? -1 : record.order);
    for (const record of saved.toSorted((a, b) => orderOf(a) - orderOf(b))) {
      this.#restore(record);
      this.#ledger.nextOrder = orderOf(record) + 1;
    }
    this.#schedule();
  }

  request(request: Request): Reply {
    return { term: this.#ledger.term, answer: this.#answer(request) };
  }

  submit(submission: Submission): Verdict {
    const verdict = submitDriver(this.#ledger, submission);
    this.#schedule();
    return verdict;
  }

  kill(id: string): Verdict {
    const ledger = this.#ledger;
    const job = ledger.drivers.get(id) ?? ledger.applications.get(id);
    if (!job) {
      const state = ledger.ended.get(id)?.state;
      return {
        accepted: false,
        message: state ? `${id} has already ended as ${state}.` : `The master knows of no ${id}.`,
      };
    }
    if (job.kind === "driver") killDriver(ledger, job);
    else ledger.end(job, "killed", "The application was killed on request.");
    return { accepted: true, message: ledger.drivers.has(id) ? `${id} is being killed.` : `${id} was killed.` };
  }

  status(): { nodes: NodeStatus[]; jobs: JobStatus[] } {
    const ledger = this.#ledger;
    const jobs = [
      ...ledger.drivers.values().map((driver) => driverStatus(ledger, driver)),
      ...ledger.applications.values().map((application) => applicationStatus(ledger, application, this.recovering)),
      ...ledger.ended.values(),
    ];
    return { nodes: Array.from(ledger.workers.values(), workerStatus), jobs };
  }

  tick(elapsedMs: number): void {
    const ledger = this.#ledger;
    const { workerTimeoutMs } = ledger.policy;
    const silence = `was silent for ${workerTimeoutMs / 1000} s`;
    for (const job of [...ledger.drivers.values(), ...ledger.applications.values()]) {
      if (job.pausedMs > 0 && job.pausedMs <= elapsedMs) ledger.changed = true;
      job.pausedMs = Math.max(0, job.pausedMs - elapsedMs);
    }
    for (const worker of ledger.workers.values()) {
      worker.silentMs += elapsedMs;
      if (worker.silentMs > workerTimeoutMs) removeWorker(ledger, worker, silence);
    }
    for (const application of ledger.applications.values()) {
      application.silentMs += elapsedMs;
      // A driver may only be busy. Its executors can tell, and end if it has really gone.
      const isVouchedFor = application.known && application.slots.size > 0;
      if (application.silentMs > workerTimeoutMs && !isVouchedFor)
        ledger.end(application, "lost", `Its driver ${silence}.`);
    }
    this.#schedule();
  }

  takeCommands(): readonly MasterCommand<Saved>[] {
    return this.#ledger.commands.splice(0);
  }

  #restore(record: Saved): void {
    const ledger = this.#ledger;
    if (record._tag === "Worker") ledger.wake(addWorker(ledger, record.info, true).info.id);
    else if (record._tag === "Application")
      ledger.wake(addApplication(ledger, record.description, record.order).description.id);
    else if (record._tag === "Ended") ledger.ended.set(record.status.id, record.status);
    else {
      const driver = addDriver(ledger, record.submission, record.order);
      const worker = record.placed && ledger.workers.get(record.placed.workerId);
      if (record.placed && worker) orderDriver(ledger, driver, worker, record.placed.containerId);
      if (record.killed) killDriver(ledger, driver);
    }
  }

  #answer(request: Request): Answer {
    const ledger = this.#ledger;
    if (request._tag === "WorkerBeat") return this.#onWorkerBeat(request);
    if (request._tag === "ApplicationBeat") return this.#onApplicationBeat(request);
    if (request._tag === "ApplicationFinished") {
      const application = ledger.applications.get(request.id);
      if (application) ledger.end(application, "finished", "");
    } else {
      const worker = ledger.workers.get(request.worker.id);
      if (worker?.info.instance === request.worker.instance) removeWorker(ledger, worker, "has shut down");
    }
    this.#schedule();
    return NOTED;
  }

  #onWorkerBeat(beat: WorkerBeat): Answer {
    const worker = hearWorker(this.#ledger, beat);
    if (worker === "stale") return NO_ORDERS;
    if (worker === "duplicate") {
      const timeout = this.#ledger.policy.workerTimeoutMs / 1000;
      const reason = `Another worker has the id ${beat.worker.id}. If that one has died, its id is free after ${timeout} s.`;
      return { _tag: "Refused", reason };
    }
    this.#schedule();
    return ordersFor(this.#ledger, worker, beat);
  }

  #onApplicationBeat(beat: ApplicationBeat): Answer {
    const application = hearApplication(this.#ledger, beat);
    this.#schedule();
    if (typeof application === "string") return { _tag: "Refused", reason: application };
    return newsFor(this.#ledger, application, this.recovering);
  }

  #schedule(): void {
    const ledger = this.#ledger;
    this.recovering &&=
      ledger.workers.values().some((worker) => worker.restored) ||
      ledger.applications.values().some((application) => !application.known);
    if (this.recovering || !ledger.changed) return;
    ledger.changed = false;
    const usable = [...ledger.workers.values()].filter((worker) => worker.known && !worker.draining);
    for (const driver of ledger.drivers.values()) placeDriver(ledger, driver, usable);
    for (const application of ledger.applications.values()) grantExecutors(ledger, application, usable);
  }
}
