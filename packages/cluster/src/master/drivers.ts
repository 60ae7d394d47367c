import type { ContainerExit } from "../agent/container.ts";
import type { JobStatus, Submission, Verdict } from "./admin.ts";
import { type CommonLedger, coresOf, type Holder, type Worker } from "./ledger.ts";
import { fits } from "./placement.ts";
import type { DriverRecord } from "./protocol.ts";

/** Before a supervised driver that failed starts again. */
export const RESTART_PAUSE_MS = 1000;

/** A submitted driver, which has one slot at most. `Other` is whatever else holds slots under its manager. */
export interface Driver<Other> extends Holder<Other | Driver<Other>> {
  readonly kind: "driver";
  readonly order: number;
  readonly submission: Submission;
  killed: boolean;
  pausedMs: number;
  lastFailure: string;
}

type Place<Other> = Worker<Other | Driver<Other>>;

/** Runs submitted drivers on workers, in order of arrival. */
export class Drivers<Other extends Holder<Other | Driver<Other>>> {
  readonly byId = new Map<string, Driver<Other>>();
  readonly #ledger: CommonLedger<Other | Driver<Other>, unknown>;

  constructor(ledger: CommonLedger<Other | Driver<Other>, unknown>) {
    this.#ledger = ledger;
  }

  submit(submission: Submission): Verdict {
    const ledger = this.#ledger;
    const { driverId } = submission;
    if (!this.byId.has(driverId) && !ledger.ended.has(driverId)) {
      const tooLarge = ledger.tooLarge("a driver", submission);
      if (tooLarge) return { accepted: false, message: `${tooLarge} Lower "driver.cores" or "driver.memory".` };
      this.#save(this.#add(submission, ledger.nextOrder++));
      ledger.log(`${driverId} (${submission.name}) was submitted.`);
    }
    return { accepted: true, message: `${driverId} was submitted.` };
  }

  restore({ submission, order, placed, killed }: DriverRecord): void {
    const driver = this.#add(submission, order);
    const worker = placed && this.#ledger.workers.get(placed.workerId);
    if (placed && worker) this.#order(driver, worker, placed.containerId);
    if (killed) this.kill(driver);
  }

  /** The place is saved before the worker hears of it, so that no later leader starts a second copy. */
  place(usable: readonly Place<Other>[]): void {
    for (const driver of this.byId.values()) {
      if (driver.slots.size > 0 || driver.pausedMs > 0) continue;
      const [worker] = usable
        .filter(({ free }) => fits(driver.submission, free))
        .sort((a, b) => b.free.cores - a.free.cores);
      if (!worker) continue;
      this.#order(driver, worker, this.#ledger.newContainerId());
      this.#save(driver);
      this.#ledger.wake(worker.info.id);
    }
  }

  tick(elapsedMs: number): void {
    for (const driver of this.byId.values()) this.#ledger.shortenPause(driver, elapsedMs);
  }

  ended(driver: Driver<Other>, { outcome, reason }: ContainerExit): void {
    if (outcome === "finished") this.#end(driver, "finished", "");
    else if (driver.killed) this.#end(driver, "killed", "It was killed on request.");
    else if (!driver.submission.supervise) this.#end(driver, "failed", `It ended because ${reason}`);
    else {
      driver.lastFailure = reason;
      driver.pausedMs = outcome === "failed" ? RESTART_PAUSE_MS : 0;
      this.#save(driver);
    }
  }

  kill(driver: Driver<Other>): void {
    const [slot] = driver.slots;
    driver.killed = true;
    if (slot) {
      this.#save(driver);
      this.#ledger.kill(slot, "it was killed on request");
    } else this.ended(driver, { outcome: "stopped", reason: "" });
  }

  status(): JobStatus[] {
    return Array.from(this.byId.values(), (driver) => {
      const { driverId: id, name } = driver.submission;
      const [slot] = driver.slots;
      const waiting =
        driver.pausedMs > 0
          ? `It starts again, as ${driver.lastFailure}`
          : this.#ledger.whyWaiting("a driver", driver.submission);
      const detail = slot ? `It is on ${slot.worker.info.id}.` : waiting;
      return { id, kind: "driver", name, state: slot ? "running" : "waiting", detail, cores: coresOf(driver) };
    });
  }

  #add(submission: Submission, order: number): Driver<Other> {
    const fresh = { killed: false, pausedMs: 0, lastFailure: "" };
    const driver: Driver<Other> = { kind: "driver", order, submission, slots: new Set(), ...fresh };
    this.byId.set(submission.driverId, driver);
    this.#ledger.changed = true;
    return driver;
  }

  #save({ order, submission, slots: [slot], killed }: Driver<Other>): void {
    const placed = slot && { workerId: slot.worker.info.id, containerId: slot.id };
    const record: DriverRecord = { _tag: "Driver", order, submission, placed, killed };
    this.#ledger.saveJob(submission.driverId, record);
  }

  #order(driver: Driver<Other>, worker: Place<Other>, id: string): void {
    const { driverId: ownerId, cores, memoryBytes, launch } = driver.submission;
    this.#ledger.order(worker, driver, { id, ownerId, cores, memoryBytes, env: {}, launch });
  }

  #end(driver: Driver<Other>, state: JobStatus["state"], detail: string): void {
    const { driverId: id, name } = driver.submission;
    this.byId.delete(id);
    this.#ledger.retire(driver, { id, kind: "driver", name, state, detail });
  }
}
