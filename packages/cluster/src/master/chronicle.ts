import { hidePasswords } from "@hibana/core";
import type { About, DeadNode, JobStatus } from "./admin.ts";
import type { ClusterJob } from "./job.ts";
import type { MasterCommand } from "./machine.ts";
import { coresOf } from "./placement.ts";
import type { CommonRecord, JobFacts, WorkerInfo } from "./protocol.ts";
import type { Slot } from "./state.ts";

const MAX_DEAD_WORKERS = 50;
const MAX_WORKERS_NAMED = 20;
const DOUBT_MS = 5000;

type Facts = { -readonly [Field in keyof JobFacts]: JobFacts[Field] };

function memoryOf({ slots }: ClusterJob): number {
  return slots.values().reduce((sum, slot) => sum + slot.memoryBytes, 0);
}

/** What a master remembers only in order to show it. No placement depends on it. */
export class Chronicle {
  /** The time of day, as of the machine's latest step. */
  nowMs = 0;
  readonly deadWorkers = new Map<string, DeadNode>();
  /** Of live jobs. One that a master of 0.1.0 admitted has no start time. */
  readonly #facts = new Map<string, Facts>();
  /** Time left, for each application whose success its process has yet to confirm. */
  readonly #doubted = new Map<string, number>();
  readonly #commands: MasterCommand[];

  constructor(commands: MasterCommand[]) {
    this.#commands = commands;
  }

  restore(records: readonly CommonRecord[]): void {
    const dead = records.flatMap((record) => (record._tag === "DeadWorker" ? record.node : []));
    for (const node of dead.sort((a, b) => a.endTime - b.endTime)) this.deadWorkers.set(node.id, node);
    for (const record of records) if (record._tag === "Facts") this.#facts.set(record.id, { ...record.facts });
  }

  /** An earlier leader may have died between the two writes that admit or end a job. */
  keepOnly(isLive: (id: string) => boolean): void {
    for (const id of this.#facts.keys()) if (!isLive(id)) this.forget(id);
  }

  of(id: string): Readonly<Facts> {
    return this.#facts.get(id) ?? {};
  }

  note(id: string, changes: Facts): void {
    const facts = { ...this.of(id), ...changes };
    this.#facts.set(id, facts);
    this.#commands.push({ _tag: "Save", key: `facts.${id}`, value: { _tag: "Facts", id, facts } });
  }

  /** An application has started in this driver's process. */
  introduce(driverId: string, about: About | undefined): void {
    this.note(driverId, { about, end: undefined });
  }

  /** It is not saved until something else is, since workers tell a new leader of all that still runs. */
  noteSlot(job: ClusterJob, { worker }: Slot): void {
    const facts = this.of(job.info.id);
    const { workers = [], memoryBytes = 0 } = facts;
    const isNew = workers.length < MAX_WORKERS_NAMED && !workers.includes(worker.info.id);
    this.#facts.set(job.info.id, {
      ...facts,
      workers: isNew ? [...workers, worker.info.id] : workers,
      memoryBytes: Math.max(memoryBytes, memoryOf(job)),
    });
  }

  forget(id: string): void {
    if (this.#facts.delete(id)) this.#commands.push({ _tag: "Erase", key: `facts.${id}` });
  }

  liveStatus(job: ClusterJob): JobStatus {
    const workers = [...new Set(job.slots.values().map(({ worker }) => worker.info.id))].slice(0, MAX_WORKERS_NAMED);
    return { ...this.#basics(job), ...job.status(), cores: coresOf(job.slots), memoryBytes: memoryOf(job), workers };
  }

  endedStatus(job: ClusterJob, end: Pick<JobStatus, "state" | "detail">): JobStatus {
    const { workers, memoryBytes } = this.of(job.info.id);
    return { ...this.#basics(job), ...end, cores: 0, memoryBytes, workers, endTime: this.nowMs };
  }

  doubt(id: string, isInDoubt: boolean): void {
    if (isInDoubt) this.#doubted.set(id, DOUBT_MS);
    else this.#doubted.delete(id);
  }

  tick(elapsedMs: number): void {
    for (const [id, leftMs] of this.#doubted) {
      if (leftMs > elapsedMs) this.#doubted.set(id, leftMs - elapsedMs);
      else this.#doubted.delete(id);
    }
  }

  /** Whoever waits for an application's end must not be told of a success that is about to be taken back. */
  shown(ended: JobStatus): JobStatus {
    if (!this.#doubted.has(ended.id)) return ended;
    return { ...ended, state: "running", detail: "Its context has stopped.", memoryBytes: 0, endTime: undefined };
  }

  bury({ id, host, cores, memoryBytes }: WorkerInfo, state: DeadNode["state"], detail: string): void {
    const node = { id, host, cores, memoryBytes, state, detail, endTime: this.nowMs };
    this.deadWorkers.set(id, node);
    this.#commands.push({ _tag: "Save", key: `dead.${id}`, value: { _tag: "DeadWorker", node } });
    const [oldest] = this.deadWorkers.keys();
    if (this.deadWorkers.size > MAX_DEAD_WORKERS) this.forgetWorker(oldest);
  }

  forgetWorker(id: string): void {
    if (this.deadWorkers.delete(id)) this.#commands.push({ _tag: "Erase", key: `dead.${id}` });
  }

  #basics({ info: { id, name }, kind, queueName }: ClusterJob): Omit<JobStatus, "state" | "detail" | "cores"> {
    const { startTime, about } = this.of(id);
    return { id, kind, name: hidePasswords(name), startTime, about, queue: queueName };
  }
}
