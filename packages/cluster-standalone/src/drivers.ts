import type { ContainerExit, JobStatus, Submission, Verdict } from "@hibana/cluster";
import { coresOf, type Driver, type Ledger, type Slot, type Worker } from "./ledger.ts";
import { fits } from "./placement.ts";

/** Before a supervised driver that failed starts again. */
const RESTART_PAUSE_MS = 1000;

export function addDriver(ledger: Ledger, submission: Submission, order: number): Driver {
  const driver: Driver = {
    kind: "driver",
    order,
    submission,
    slots: new Set(),
    killed: false,
    pausedMs: 0,
    lastFailure: "",
  };
  ledger.drivers.set(submission.driverId, driver);
  ledger.changed = true;
  return driver;
}

function save(ledger: Ledger, { order, submission, slots: [slot], killed }: Driver): void {
  const placed = slot && { workerId: slot.worker.info.id, containerId: slot.id };
  ledger.saveJob(submission.driverId, { _tag: "Driver", order, submission, placed, killed });
}

export function submitDriver(ledger: Ledger, submission: Submission): Verdict {
  const { driverId } = submission;
  if (!ledger.drivers.has(driverId) && !ledger.ended.has(driverId)) {
    const tooLarge = ledger.tooLarge("a driver", submission);
    if (tooLarge) return { accepted: false, message: `${tooLarge} Lower "driver.cores" or "driver.memory".` };
    save(ledger, addDriver(ledger, submission, ledger.nextOrder++));
    ledger.log(`${driverId} (${submission.name}) was submitted.`);
  }
  return { accepted: true, message: `${driverId} was submitted.` };
}

export function orderDriver(ledger: Ledger, driver: Driver, worker: Worker, id: string): Slot {
  const { driverId: ownerId, cores, memoryBytes, launch } = driver.submission;
  return ledger.order(worker, driver, { id, ownerId, cores, memoryBytes, env: {}, launch });
}

/** The place is saved before the worker hears of it, so that no later leader starts a second copy. */
export function placeDriver(ledger: Ledger, driver: Driver, usable: readonly Worker[]): void {
  if (driver.slots.size > 0 || driver.pausedMs > 0) return;
  const [worker] = usable
    .filter(({ free }) => fits(driver.submission, free))
    .sort((a, b) => b.free.cores - a.free.cores);
  if (!worker) return;
  orderDriver(ledger, driver, worker, ledger.newContainerId());
  save(ledger, driver);
  ledger.wake(worker.info.id);
}

export function driverEnded(ledger: Ledger, driver: Driver, { outcome, reason }: ContainerExit): void {
  if (outcome === "finished") ledger.end(driver, "finished", "");
  else if (driver.killed) ledger.end(driver, "killed", "It was killed on request.");
  else if (!driver.submission.supervise) ledger.end(driver, "failed", `It ended because ${reason}`);
  else {
    driver.lastFailure = reason;
    driver.pausedMs = outcome === "failed" ? RESTART_PAUSE_MS : 0;
    save(ledger, driver);
  }
}

export function killDriver(ledger: Ledger, driver: Driver): void {
  const [slot] = driver.slots;
  driver.killed = true;
  if (slot) {
    save(ledger, driver);
    ledger.kill(slot, "it was killed on request");
  } else driverEnded(ledger, driver, { outcome: "stopped", reason: "" });
}

export function driverStatus(ledger: Ledger, driver: Driver): JobStatus {
  const { driverId: id, name } = driver.submission;
  const [slot] = driver.slots;
  const waiting =
    driver.pausedMs > 0
      ? `It starts again, as ${driver.lastFailure}`
      : ledger.whyWaiting("a driver", driver.submission);
  const detail = slot ? `It is on ${slot.worker.info.id}.` : waiting;
  return { id, kind: "driver", name, state: slot ? "running" : "waiting", detail, cores: coresOf(driver) };
}
