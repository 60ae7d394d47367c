import {
  answerWorker,
  isUsable,
  type JobStatus,
  type MasterCommand,
  type MasterMachine,
  NOTED,
  type NodeStatus,
  type Submission,
  type Verdict,
} from "@hibana/cluster";
import { addApplication, applicationStatus, grantExecutors, hearApplication, newsFor } from "./applications.ts";
import { Ledger, type Policy } from "./ledger.ts";
import type { Answer, ApplicationBeat, Reply, Request, Saved } from "./protocol.ts";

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
    const ledger = this.#ledger;
    ledger.restore(saved, (record) => {
      if (record._tag === "Driver") ledger.drivers.restore(record);
      else if (record._tag === "Application")
        ledger.wake(addApplication(ledger, record.description, record.order).description.id);
    });
    this.#schedule();
  }

  request(request: Request): Reply {
    return { term: this.#ledger.term, answer: this.#answer(request) };
  }

  submit(submission: Submission): Verdict {
    const verdict = this.#ledger.drivers.submit(submission);
    this.#schedule();
    return verdict;
  }

  kill(id: string): Verdict {
    const ledger = this.#ledger;
    const job = ledger.drivers.byId.get(id) ?? ledger.applications.get(id);
    if (job?.kind === "driver") ledger.drivers.kill(job);
    else if (job) ledger.end(job, "killed", "The application was killed on request.");
    return ledger.killVerdict(id, job !== undefined);
  }

  status(): { nodes: NodeStatus[]; jobs: JobStatus[] } {
    const ledger = this.#ledger;
    const jobs = [
      ...ledger.drivers.status(),
      ...ledger.applications.values().map((application) => applicationStatus(ledger, application, this.recovering)),
      ...ledger.ended.values(),
    ];
    return { nodes: ledger.nodes(), jobs };
  }

  tick(elapsedMs: number): void {
    const ledger = this.#ledger;
    ledger.drivers.tick(elapsedMs);
    ledger.ageWorkers(elapsedMs);
    for (const application of ledger.applications.values()) {
      ledger.shortenPause(application, elapsedMs);
      application.silentMs += elapsedMs;
      // A driver may only be busy. Its executors can tell, and end if it has really gone.
      const isVouchedFor = application.known && application.slots.size > 0;
      if (application.silentMs > ledger.policy.workerTimeoutMs && !isVouchedFor)
        ledger.end(application, "lost", `Its driver ${ledger.silence}.`);
    }
    this.#schedule();
  }

  takeCommands(): readonly MasterCommand<Saved>[] {
    return this.#ledger.takeCommands();
  }

  #answer(request: Request): Answer {
    const ledger = this.#ledger;
    if (request._tag === "ApplicationBeat") return this.#onApplicationBeat(request);
    let answer: Answer = NOTED;
    if (request._tag === "ApplicationFinished") {
      const application = ledger.applications.get(request.id);
      if (application) ledger.end(application, "finished", "");
    } else answer = answerWorker(ledger, request, () => this.#schedule());
    this.#schedule();
    return answer;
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
      ledger.awaitsWorkers() || ledger.applications.values().some((application) => !application.known);
    if (this.recovering || !ledger.changed) return;
    ledger.changed = false;
    const usable = [...ledger.workers.values()].filter(isUsable);
    ledger.drivers.place(usable);
    for (const application of ledger.applications.values()) grantExecutors(ledger, application, usable);
  }
}
