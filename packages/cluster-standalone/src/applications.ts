import {
  type ContainerExit,
  coresOf,
  type JobStatus,
  placeExecutors,
  type Want,
  type Worker,
  whyOverCap,
} from "@hibana/cluster";
import { type Application, executorSize, type Job, type Ledger } from "./ledger.ts";
import type { Answer, ApplicationBeat, Description } from "./protocol.ts";

/** Between tries, once executors keep failing while others run. */
const FAILURE_PAUSE_MS = 10_000;

export function addApplication(ledger: Ledger, description: Description, order: number): Application {
  const application: Application = {
    kind: "application",
    order,
    description,
    slots: new Set(),
    known: false,
    answering: false,
    silentMs: 0,
    pausedMs: 0,
    targetExecutors: undefined,
    registered: 0,
    failures: 0,
    lastFailure: "",
    lost: new Map(),
  };
  ledger.applications.set(description.id, application);
  return application;
}

export function wantOf(ledger: Ledger, application: Application): Want {
  const { maxCores, maxExecutors = Infinity, executorCores, executorMemoryBytes } = application.description;
  return {
    cores: (maxCores ?? ledger.policy.defaultCores ?? Infinity) - coresOf(application),
    executors: Math.min(maxExecutors, application.targetExecutors ?? Infinity) - application.slots.size,
    executorCores,
    executorMemoryBytes,
  };
}

function objection(ledger: Ledger, description: Description): string | undefined {
  const size = executorSize(description);
  const overCap = whyOverCap(size.cores, description.maxCores ?? ledger.policy.defaultCores);
  const tooLarge = ledger.tooLarge("an executor", size);
  const advice = tooLarge && `${tooLarge} Lower "executor.cores" or "executor.memory".`;
  return ledger.whyEnded(description.id) ?? overCap ?? advice;
}

/** Gives the application, or the reason why it is refused. */
export function hearApplication(ledger: Ledger, beat: ApplicationBeat): Application | string {
  const { description } = beat;
  let application = ledger.applications.get(description.id);
  if (!application) {
    const refusal = objection(ledger, description);
    if (refusal) return refusal;
    ledger.ended.delete(description.id);
    application = addApplication(ledger, description, ledger.nextOrder++);
    ledger.saveJob(description.id, { _tag: "Application", order: application.order, description });
    ledger.log(`${description.id} (${description.name}) has registered.`);
  }
  if (application.description.driver.token !== description.driver.token) {
    return `Another application already has the id ${description.id}.`;
  }
  if (!application.answering || application.targetExecutors !== beat.targetExecutors) ledger.changed = true;
  if (beat.registered > application.registered) application.failures = 0;
  const { registered, targetExecutors } = beat;
  Object.assign(application, { known: true, answering: true, silentMs: 0, registered, targetExecutors });
  for (const containerId of beat.heard) application.lost.delete(containerId);
  if (application.failures < ledger.policy.maxExecutorRetries || beat.connected > 0) return application;
  const detail = `${application.failures} executors in a row failed. The last one: ${application.lastFailure}`;
  ledger.end(application, "failed", detail);
  return detail;
}

export function executorEnded(ledger: Ledger, application: Application, exit: ContainerExit): void {
  application.answering = false;
  ledger.wake(application.description.id);
  if (exit.outcome !== "failed") return;
  application.lastFailure = exit.reason;
  if (++application.failures >= ledger.policy.maxExecutorRetries) application.pausedMs = FAILURE_PAUSE_MS;
}

export function grantExecutors(ledger: Ledger, application: Application, usable: readonly Worker<Job>[]): void {
  const want = wantOf(ledger, application);
  if (!application.answering || application.pausedMs > 0 || want.cores < 1 || want.executors < 1) return;
  const workers = usable.filter((worker) => worker.free.cores > 0).sort((a, b) => b.free.cores - a.free.cores);
  const { id: ownerId, driver, env, executorMemoryBytes: memoryBytes } = application.description;
  const rooms = workers.map((worker) => worker.free);
  for (const [index, executors] of placeExecutors(want, rooms, ledger.policy.spreadOut).entries()) {
    for (const cores of executors) {
      const spec = { id: ledger.newContainerId(), ownerId, cores, memoryBytes, env };
      ledger.order(workers[index], application, { ...spec, launch: { _tag: "Executor", driver } });
    }
    if (executors.length > 0) ledger.wake(workers[index].info.id);
  }
}

function whyWaiting(ledger: Ledger, application: Application, recovering: boolean): string | undefined {
  if (application.slots.size > 0 || application.targetExecutors === 0) return undefined;
  if (recovering) return "A new master is taking over.";
  if (!application.answering) return "Its driver is silent.";
  return ledger.whyWaiting("an executor", executorSize(application.description));
}

export function newsFor(ledger: Ledger, application: Application, recovering: boolean): Answer {
  return {
    _tag: "News",
    executors: application.slots.size,
    cores: coresOf(application),
    lost: Array.from(application.lost, ([containerId, reason]) => ({ containerId, reason })),
    waiting: whyWaiting(ledger, application, recovering),
  };
}

export function applicationStatus(ledger: Ledger, application: Application, recovering: boolean): JobStatus {
  const { id, name } = application.description;
  const waiting = whyWaiting(ledger, application, recovering);
  const state = waiting ? "waiting" : "running";
  return { id, kind: "application", name, state, detail: waiting ?? "", cores: coresOf(application) };
}
