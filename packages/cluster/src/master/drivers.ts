import { hidePasswords } from "@hibana/core";
import { type ContainerExit, ON_REQUEST } from "../agent/container.ts";
import type { Submission } from "./admin.ts";
import { endOfRun } from "./endings.ts";
import { type ClusterJob, type JobProgress, statusWhile } from "./job.ts";
import { fits } from "./placement.ts";
import type { DriverRecord } from "./protocol.ts";
import { type ClusterState, isUsable, KILLED, RECOVERING, type Slot, type Worker } from "./state.ts";
import { whyWaiting } from "./waiting.ts";

/** Before a supervised driver that failed starts again. */
export const RESTART_PAUSE_MS = 1000;

/** Tells a script the id of the submitted driver that it is. */
export const DRIVER_VARIABLE = "HIBANA_DRIVER_ID";

/** A driver that runs on a worker. It has one slot at most. */
export class SubmittedDriver implements ClusterJob {
  readonly kind = "driver";
  readonly info: ClusterJob["info"];
  readonly submission: Submission;
  readonly slots = new Set<Slot>();
  pausedMs = 0;
  isKilled = false;
  readonly #cluster: ClusterState;
  readonly #order: number;
  #lastFailure = "";

  constructor(cluster: ClusterState, { submission, order }: Pick<DriverRecord, "submission" | "order">) {
    this.info = { id: submission.driverId, name: submission.name };
    this.submission = submission;
    this.#cluster = cluster;
    this.#order = order;
    cluster.drivers.set(this.info.id, this);
    cluster.changed = true;
  }

  restore({ placed, killed }: DriverRecord): void {
    const worker = placed && this.#cluster.workers.get(placed.workerId);
    if (placed && worker) this.startOn(worker, placed.containerId);
    if (killed) this.kill();
  }

  save(): void {
    const [slot] = this.slots;
    const placed = slot && { workerId: slot.worker.info.id, containerId: slot.id };
    const record = { order: this.#order, submission: this.submission, placed, killed: this.isKilled };
    this.#cluster.saveJob(this.info.id, { _tag: "Driver", ...record } satisfies DriverRecord);
  }

  startOn(worker: Worker, id: string): void {
    const { driverId: ownerId, cores, memoryBytes, launch } = this.submission;
    this.#cluster.order(worker, this, { id, ownerId, cores, memoryBytes, env: { [DRIVER_VARIABLE]: ownerId }, launch });
  }

  status(): JobProgress {
    const [slot] = this.slots;
    if (slot) return { state: "running", detail: `It is on ${slot.worker.info.id}.` };
    if (this.pausedMs > 0) return statusWhile(`It starts again, as ${this.#lastFailure}`);
    if (this.#cluster.recovering) return statusWhile(RECOVERING);
    return statusWhile(whyWaiting(this.#cluster, this, "a driver", this.submission, "applications"));
  }

  kill(): void {
    const [slot] = this.slots;
    this.isKilled = true;
    if (slot) {
      this.save();
      this.#cluster.kill(slot, ON_REQUEST);
    } else this.#cluster.end(this, "killed", KILLED);
  }

  slotEnded(_slot: Slot, exit: ContainerExit, lost: boolean): void {
    const { outcome, reason } = exit;
    const { state, detail } = endOfRun(this.#cluster, this, exit, `It ended because ${reason}`, lost);
    if (outcome === "finished" || this.isKilled || !this.submission.supervise) this.#cluster.end(this, state, detail);
    else {
      this.#cluster.chronicle.introduce(this.info.id, undefined);
      this.#lastFailure = hidePasswords(reason);
      this.pausedMs = outcome === "failed" ? RESTART_PAUSE_MS : 0;
      this.save();
    }
  }
}

/** Gives the reason if it is refused. */
export function submitDriver(cluster: ClusterState, submission: Submission): string | undefined {
  if (cluster.drivers.has(submission.driverId) || cluster.ended.has(submission.driverId)) return undefined;
  const tooLarge = cluster.tooLarge("a driver", submission, '"driver.cores" or "driver.memory"');
  if (tooLarge) return tooLarge;
  const order = cluster.admit({ id: submission.driverId, name: submission.name }, "was submitted");
  new SubmittedDriver(cluster, { submission, order }).save();
  return undefined;
}

/** In order of arrival. The place is saved before the worker hears of it, so that no later leader starts a second copy. */
export function placeDrivers(cluster: ClusterState): void {
  for (const driver of cluster.drivers.values()) {
    if (driver.slots.size > 0 || driver.pausedMs > 0) continue;
    const roomy = cluster.workers.values().filter((worker) => isUsable(worker) && fits(driver.submission, worker.free));
    const [worker] = [...roomy].sort((a, b) => b.free.cores - a.free.cores);
    if (!worker) continue;
    driver.startOn(worker, cluster.newContainerId());
    driver.save();
    cluster.wake(worker.info.id);
  }
}
