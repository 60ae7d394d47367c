import type { ClusterStatus, NodeStatus, StatusTable, Submission, Verdict } from "./admin.ts";
import { placeDrivers, SubmittedDriver, submitDriver } from "./drivers.ts";
import { hostOf, signOff } from "./endings.ts";
import type { ClusterJob } from "./job.ts";
import { type CommonAnswer, type CommonRecord, type CommonRequest, type MasterReply, NOTED } from "./protocol.ts";
import { type ClusterState, KILLED, type Worker } from "./state.ts";
import { answerWorker } from "./workers.ts";

export type MasterCommand =
  | { readonly _tag: "Save"; readonly key: string; readonly value: unknown }
  | { readonly _tag: "Erase"; readonly key: string }
  /** Asks a worker or a driver for its heartbeat now, because the reply has news. */
  | { readonly _tag: "Wake"; readonly id: string }
  /** A submitted driver will never start again, so its code can go. */
  | { readonly _tag: "DropArchive"; readonly driverId: string }
  | { readonly _tag: "Log"; readonly text: string };

/** What sets one manager's master apart. `allocate` is for a reply that should already show what it brings. */
export interface ManagerRules<Request, Answer, Saved> {
  /** Takes in an application that an earlier leader saved. */
  restore(record: Exclude<Saved, CommonRecord>): void;
  /** Whether recovery must wait for more than the workers. */
  isRecovering?(): boolean;
  recovered?(): void;
  /** A string is the reason for a refusal. */
  answer(request: Request, allocate: () => void): Answer | CommonAnswer | string;
  /** Gives the reason for a refusal. Without this rule, submitted drivers run on workers before all else. */
  submit?(submission: Submission): string | undefined;
  /** A worker's heartbeat has been taken in, and its orders are yet to be drawn up. */
  workerReported(worker: Worker, allocate: () => void): void;
  /** Hands out what is free. Like `tick`, it is called only after recovery. */
  allocate?(): void;
  tick?(elapsedMs: number): void;
  tables?(): StatusTable[];
}

/**
 * A leading master's decisions, with no I/O. After each call its commands are carried out in order, and only then is
 * the reply sent or the next call made: what was acknowledged has been saved.
 */
export class MasterMachine<Request, Answer, Saved = unknown> {
  readonly #cluster: ClusterState;
  readonly #rules: ManagerRules<Request, Answer, Saved>;

  /** Takes in what earlier leaders saved: workers first, and then jobs in their order. */
  constructor(cluster: ClusterState, saved: readonly Saved[], rules: ManagerRules<Request, Answer, Saved>) {
    this.#cluster = cluster;
    this.#rules = rules;
    const orderOf = (record: Saved): number => (record as { order?: number }).order ?? -1;
    cluster.chronicle.restore(saved as readonly CommonRecord[]);
    for (const record of saved.toSorted((a, b) => orderOf(a) - orderOf(b))) {
      const common = record as CommonRecord;
      if (common._tag === "Facts" || common._tag === "DeadWorker") continue;
      if (common._tag === "Worker") cluster.wake(cluster.addWorker(common.info, true).info.id);
      else if (common._tag === "Ended") cluster.ended.set(common.status.id, common.status);
      else if (common._tag === "Driver") new SubmittedDriver(cluster, common).restore(common);
      else rules.restore(record as Exclude<Saved, CommonRecord>);
      cluster.nextOrder = orderOf(record) + 1;
    }
    cluster.chronicle.keepOnly((id) => cluster.drivers.has(id) || cluster.applications.has(id));
    this.#allocate();
  }

  /** The time of day is only ever shown. */
  setTime(nowMs: number): void {
    this.#cluster.chronicle.nowMs = nowMs;
  }

  get recovering(): boolean {
    return this.#cluster.recovering;
  }

  request(request: CommonRequest | Request): MasterReply<Answer> {
    const answer = this.#answer(request);
    this.#allocate();
    const { term } = this.#cluster;
    return { term, answer: typeof answer === "string" ? { _tag: "Refused", reason: answer } : answer };
  }

  submit(submission: Submission): Verdict {
    const submit = this.#rules.submit ?? (() => submitDriver(this.#cluster, submission));
    const refusal = submit(submission);
    this.#allocate();
    return { accepted: !refusal, message: refusal ?? `${submission.driverId} was submitted.` };
  }

  kill(id: string): Verdict {
    const cluster = this.#cluster;
    const named = cluster.ownerOf(id);
    // Either id of a driver that runs on a worker ends its process.
    const job: ClusterJob | undefined = named && (hostOf(cluster, id) ?? named);
    const ended = cluster.ended.get(id);
    if (!job && ended?.kind === "application" && ended.state === "lost") {
      // Its driver may only be busy, and is then turned away when it wakes.
      cluster.recordEnd({ ...ended, state: "killed", detail: KILLED });
      return { accepted: true, message: `${id} was killed.` };
    }
    if (!job) {
      const state = ended?.state;
      const message = state
        ? `${id} has already ended as ${state === "finished" ? "succeeded" : state}.`
        : `The master knows of no ${id}.`;
      return { accepted: false, message };
    }
    if (job.kill) job.kill();
    else cluster.end(job, "killed", KILLED);
    return { accepted: true, message: cluster.ownerOf(id) ? `${id} is being killed.` : `${id} was killed.` };
  }

  status(): Pick<ClusterStatus, "nodes" | "deadNodes" | "jobs" | "tables"> {
    const { workers, drivers, applications, ended, chronicle } = this.#cluster;
    const live = [...drivers.values(), ...applications.values()].map((job) => chronicle.liveStatus(job));
    const [nodes, deadNodes] = [Array.from(workers.values(), nodeStatus), [...chronicle.deadWorkers.values()]];
    return {
      nodes,
      deadNodes,
      jobs: [...live, ...ended.values().map((job) => chronicle.shown(job))],
      tables: this.#rules.tables?.(),
    };
  }

  /** Time passes. It stands still while the master is paused or cut off, as nobody could have reached it then. */
  tick(elapsedMs: number): void {
    const cluster = this.#cluster;
    const { workerTimeoutMs } = cluster.policy;
    cluster.chronicle.tick(elapsedMs);
    const silence = `was silent for ${workerTimeoutMs / 1000} s`;
    for (const worker of cluster.workers.values()) {
      worker.silentMs += elapsedMs;
      if (worker.silentMs > workerTimeoutMs) cluster.removeWorker(worker, silence);
    }
    for (const job of [...cluster.drivers.values(), ...cluster.applications.values()]) {
      if (!job.pausedMs) continue;
      job.pausedMs = Math.max(0, job.pausedMs - elapsedMs);
      cluster.changed ||= job.pausedMs === 0;
    }
    for (const application of cluster.applications.values()) {
      application.tick?.(elapsedMs);
      application.silentMs += elapsedMs;
      if (application.silentMs <= workerTimeoutMs || application.isVouchedFor()) continue;
      // A worker that runs the driver will tell if it dies.
      if (cluster.recovering || !hostOf(cluster, application.info.id)?.slots.size)
        cluster.end(application, "lost", `Its driver ${silence}. If it is only busy, it will be back.`);
    }
    this.#allocate();
    if (!cluster.recovering) this.#rules.tick?.(elapsedMs);
  }

  takeCommands(): readonly MasterCommand[] {
    return this.#cluster.takeCommands();
  }

  #answer(request: CommonRequest | Request): Answer | CommonAnswer | string {
    const cluster = this.#cluster;
    const common = request as CommonRequest;
    if (common._tag === "WorkerBeat")
      return answerWorker(cluster, common, (worker) => this.#rules.workerReported(worker, this.#allocate));
    if (common._tag === "WorkerLeft") {
      const worker = cluster.workers.get(common.worker.id);
      if (worker?.info.instance === common.worker.instance) cluster.removeWorker(worker, "has shut down", "stopped");
    } else if (common._tag === "SignOff") return signOff(cluster, common) ?? NOTED;
    else return this.#rules.answer(request as Request, this.#allocate);
    return NOTED;
  }

  readonly #allocate = (): void => {
    const cluster = this.#cluster;
    if (cluster.recovering) {
      if (cluster.workers.values().some((worker) => worker.restored) || this.#rules.isRecovering?.()) return;
      cluster.recovering = false;
      this.#rules.recovered?.();
    }
    if (!cluster.changed) return;
    placeDrivers(cluster);
    this.#rules.allocate?.();
    cluster.changed = false;
  };
}

function nodeStatus({ info: { id, host, cores, memoryBytes }, known, draining, free }: Worker): NodeStatus {
  const state = !known ? "unknown" : draining ? "draining" : "alive";
  const used = { coresUsed: cores - free.cores, memoryUsedBytes: memoryBytes - free.memoryBytes };
  return { id, host, state, cores, memoryBytes, ...used };
}
