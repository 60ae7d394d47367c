import {
  answerWorker,
  coresOf,
  type JobStatus,
  type MasterCommand,
  type MasterMachine,
  NOTED,
  type NodeStatus,
  type StatusTable,
  type Submission,
  type Verdict,
} from "@hibana/cluster";
import { Asks } from "./asks.ts";
import { assign, summonNodes } from "./assignment.ts";
import { allocationFor, EXECUTOR_ADVICE, hearMaster, standingOf } from "./attempts.ts";
import { describeSubmission } from "./describe.ts";
import { type Application, executorCount, isHosted, Ledger, type Policy } from "./ledger.ts";
import { preempt } from "./preemption.ts";
import type { Answer, ApplicationRecord, Description, Reply, Request, Saved } from "./protocol.ts";
import { queueTable } from "./tables.ts";

/** For how many worker timeouts an application master may be silent. It is a process that has yet to start. */
const MASTER_PATIENCE = 4;

function refused(reason: string): Answer {
  return { _tag: "Refused", reason };
}

/** Shares nodes among capacity queues. It starts each application's master, and grants what that asks for. */
export class ResourceManager implements MasterMachine<Request, Reply, Saved> {
  /** Until every node that an earlier leader saved has reported or timed out, nothing is granted. */
  recovering = true;
  readonly #ledger: Ledger;

  constructor(term: number, saved: readonly Saved[], policy: Policy) {
    this.#ledger = new Ledger(term, policy);
    this.#ledger.restore(saved, (record) => record._tag === "Application" && this.#restore(record));
    this.#recover();
  }

  request(request: Request): Reply {
    return { term: this.#ledger.term, answer: this.#answer(request) };
  }

  submit(submission: Submission): Verdict {
    const { driverId } = submission;
    const description = describeSubmission(submission);
    if (typeof description === "string") return { accepted: false, message: description };
    const admitted = this.#ledger.ended.has(driverId) || this.#admit(description);
    const message = typeof admitted === "string" ? admitted : `${driverId} was submitted.`;
    return { accepted: typeof admitted !== "string", message };
  }

  kill(id: string): Verdict {
    const application = this.#ledger.applications.get(id);
    if (application) this.#kill(application);
    return this.#ledger.killVerdict(id, application !== undefined);
  }

  status(): { nodes: NodeStatus[]; jobs: JobStatus[]; tables: StatusTable[] } {
    const ledger = this.#ledger;
    const live = ledger.applications.values().map((application): JobStatus => {
      const { description, master, queue } = application;
      const { waiting } = standingOf(ledger, application, this.recovering);
      const place = `It is in queue ${queue.path}${master ? `, with its master on ${master.worker.info.id}` : ""}.`;
      return {
        id: description.id,
        kind: isHosted(application) ? "driver" : "application",
        name: description.name,
        state: master && (isHosted(application) || !waiting) ? "running" : "waiting",
        detail: waiting ?? place,
        cores: coresOf(application),
      };
    });
    return { nodes: ledger.nodes(), jobs: [...live, ...ledger.ended.values()], tables: [queueTable(ledger)] };
  }

  tick(elapsedMs: number): void {
    const ledger = this.#ledger;
    ledger.ageWorkers(elapsedMs);
    for (const application of ledger.applications.values()) this.#age(application, elapsedMs);
    this.#recover();
    if (this.recovering) return;
    if (ledger.policy.gracePeriodMs !== undefined) preempt(ledger, elapsedMs, ledger.policy.gracePeriodMs);
    for (const application of ledger.applications.values()) summonNodes(ledger, application);
  }

  takeCommands(): readonly MasterCommand<Saved>[] {
    return this.#ledger.takeCommands();
  }

  #age(application: Application, elapsedMs: number): void {
    const ledger = this.#ledger;
    const { workerTimeoutMs } = ledger.policy;
    ledger.shortenPause(application, elapsedMs);
    if (application.asks.count > 0 && !this.recovering) application.waitedMs += elapsedMs;
    application.masterSilentMs += elapsedMs;
    if (application.masterSilentMs > workerTimeoutMs) application.asks = new Asks();
    // A hosted master is silent whenever its driver is busy or has no context. Its node tells when it ends.
    if (isHosted(application)) return;
    application.clientSilentMs += elapsedMs;
    if (application.master && application.masterSilentMs > MASTER_PATIENCE * workerTimeoutMs)
      ledger.kill(application.master, "it was silent for too long");
    // A driver may only be busy. Its executors can tell, and end if it has really gone.
    if (application.clientSilentMs > workerTimeoutMs && executorCount(application) === 0 && !this.recovering)
      ledger.end(application, "lost", `Its driver ${ledger.silence}.`);
  }

  #restore({ description, order, failedAttempts, placed, ownerId, killed }: ApplicationRecord): void {
    const ledger = this.#ledger;
    const queue = ledger.queues.find(description.queue);
    const application = ledger.add(description, typeof queue === "string" ? ledger.queues.leaves[0] : queue, order);
    const node = placed && ledger.workers.get(placed.workerId);
    application.failedAttempts = failedAttempts;
    ledger.register(application, ownerId, "");
    if (placed && node) ledger.orderMaster(application, node, placed.containerId);
    ledger.wakeMaster(application);
    if (typeof queue === "string") ledger.end(application, "failed", `The new master lacks its queue. ${queue}`);
    else if (killed) this.#kill(application);
  }

  #recover(): void {
    const ledger = this.#ledger;
    if (!this.recovering || ledger.awaitsWorkers()) return;
    this.recovering = false;
    for (const application of ledger.applications.values()) summonNodes(ledger, application);
  }

  /** A hosted driver counts as killed only once it has ended. */
  #kill(application: Application): void {
    const ledger = this.#ledger;
    application.killed = true;
    if (isHosted(application) && application.master) {
      ledger.save(application);
      ledger.kill(application.master, "it was killed on request");
    } else ledger.end(application, "killed", "The application was killed on request.");
  }

  /** Gives the application, or the reason why it is refused. */
  #admit(description: Description): Application | string {
    const ledger = this.#ledger;
    const known = ledger.applications.get(description.id) ?? ledger.whyEnded(description.id);
    if (known) return known;
    const queue = ledger.queues.find(description.queue);
    if (typeof queue === "string") return queue;
    const key = description.launch._tag === "Driver" ? "driver" : "yarn.am";
    const master = ledger.tooLarge("an application master", ledger.rounded(description.master));
    if (master) return `${master} Lower "${key}.cores" or "${key}.memory".`;
    // A hosted script may yet choose another size.
    const executor = key === "yarn.am" && ledger.tooLarge("an executor", ledger.rounded(description.executor));
    if (executor) return `${executor} ${EXECUTOR_ADVICE}`;
    ledger.ended.delete(description.id);
    const application = ledger.add(description, queue, ledger.nextOrder++);
    ledger.save(application);
    ledger.log(`${description.id} (${description.name}) has joined queue ${queue.path}.`);
    summonNodes(ledger, application);
    return application;
  }

  #answer(request: Request): Answer {
    const ledger = this.#ledger;
    if (request._tag === "WorkerBeat" || request._tag === "WorkerLeft") {
      return answerWorker(ledger, request, (node) => {
        this.#recover();
        if (!this.recovering) assign(ledger, node);
      });
    }
    if (request._tag === "Submit") {
      const application = this.#admit(request.description);
      if (typeof application === "string") return refused(application);
      application.clientSilentMs = 0;
      return { _tag: "Report", standing: standingOf(ledger, application, this.recovering) };
    }
    const application = ledger.applications.get(request.applicationId);
    if (request._tag === "Finish") {
      if (application) ledger.end(application, "finished", "");
      return NOTED;
    }
    if (application?.master?.id !== request.attemptId)
      return refused(ledger.whyEnded(request.applicationId) ?? "This attempt of the application master was given up.");
    if (request._tag === "Allocate") {
      const refusal = hearMaster(ledger, application, request, this.recovering);
      return refusal ? refused(refusal) : allocationFor(ledger, application, request, this.recovering);
    }
    if (isHosted(application)) {
      // The script goes on, and its exit code is the final status.
      ledger.register(application, undefined, "its context was stopped");
      ledger.save(application);
    } else ledger.end(application, request.failure ? "failed" : "finished", request.failure ?? "");
    return NOTED;
  }
}
