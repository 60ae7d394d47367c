import {
  applySetup,
  forgetMembers,
  forgetRegistrations,
  loadExport,
  prepare,
  restoreSettings,
  type Shipment,
  setClassSource,
  UnshippableError,
} from "@hibana/closure";
import { encodeValue, limitSpareBytes, trustArrays, UnsupportedValueError } from "@hibana/records";
import { BoundedMap } from "@hibana/runtime";
import { FetchObject, type Host } from "../contract/host.ts";
import type { TaskLaunch, TaskOutcome, TaskReport } from "../contract/messages.ts";
import type { Waiting } from "../contract/operator.ts";
import { objectKeys } from "../contract/plan.ts";
import type { ThreadPart, ThreadPartRefs, ThreadPlugins } from "../contract/plugins.ts";
import { CommitDenied, FetchFailure, PermanentError, RetriesExhausted } from "../failures.ts";
import { forgetBroadcasts } from "../shared/broadcast.ts";
import { disposeExecutorLocals } from "../shared/executor-local.ts";
import type { MapOutput } from "../sinks/shuffle-write.ts";
import { Attempt, currentAttempt } from "./attempt.ts";
import { allowGarbage } from "./collector.ts";
import { reportError } from "./error-report.ts";
import { Evaluation } from "./evaluation.ts";
import { Stage } from "./stage.ts";

/** Enough for the stages of a few concurrent jobs. */
const KEPT_STAGES = 8;

/** Runs tasks on this thread, one at a time. */
export interface TaskRunner {
  /** Never rejects. */
  run(launch: TaskLaunch): Promise<TaskReport>;
  abort(): void;
  forget(keys: readonly string[]): void;
  dispose(): Promise<void>;
}

async function succeed(attempt: Attempt, stage: Stage): Promise<TaskOutcome> {
  // Until the task opens a function that is not proven.
  trustArrays(true);
  forgetMembers();
  const value = await drive(new Evaluation(attempt, stage).result(), attempt);
  if (attempt.inputFailure) throw attempt.inputFailure.error;
  const output = stage.plan.sink.kind === "shuffleWrite" ? (value as MapOutput) : { result: encodeValue(value) };
  await attempt.end();
  const changedSetting = restoreSettings();
  if (changedSetting) throw changedSetting;
  stage.assertCapturesUnchanged();
  const updates = attempt.accumulatorUpdates.map(({ id, rddId, value }) => [id, rddId, value]);
  const accumulators = updates.length > 0 ? encodeValue(updates, "accumulator") : undefined;
  return { _tag: "Succeeded", ...output, accumulators };
}

/** Runs the work to its end. A cancelled attempt stops waiting, even for a promise that never settles. */
async function drive<Result>(work: Waiting<Result>, attempt: Attempt): Promise<Result> {
  let next = work.next();
  if (next.done) return next.value;
  const { signal } = attempt;
  let resume = (): void => {};
  signal.addEventListener("abort", () => resume());
  while (!next.done) {
    const pause = next.value;
    await new Promise<unknown>((resolve, reject) => {
      resume = () => resolve(undefined);
      pause.then(resolve, reject);
      if (signal.aborted) resume();
    }).catch((error) => work.throw(error));
    next = signal.aborted ? work.throw(signal.reason) : work.next();
  }
  return next.value;
}

function failureOf(error: unknown): TaskOutcome {
  if (error instanceof FetchFailure) return { _tag: "FetchFailed", origin: error.origin, message: error.message };
  if (error instanceof CommitDenied) return { _tag: "CommitDenied" };
  const isPermanent = [PermanentError, UnshippableError, UnsupportedValueError].some((type) => error instanceof type);
  const thrown = error instanceof RetriesExhausted ? error.cause : error;
  return { _tag: "Failed", error: reportError(thrown), retryable: !isPermanent };
}

export async function createTaskRunner(host: Host, parts: ThreadPartRefs): Promise<TaskRunner> {
  setClassSource((id) => host.call(FetchObject, { key: objectKeys.class(id), keepOnExecutor: false }) as Shipment);
  const plugins: Record<string, unknown> = {};
  for (const name of ["memory", "blocks", "shuffle"] as const) {
    const part = (await loadExport(parts[name])) as ThreadPart<unknown>;
    plugins[name] = part(host, parts[name].options, plugins);
  }
  const stages = new BoundedMap<string, Stage>(KEPT_STAGES);

  async function loadStage(key: string): Promise<Stage> {
    const stage = new Stage(host, key);
    forgetRegistrations();
    await applySetup(stage.plan.setup);
    await prepare(stage.plan.modules);
    limitSpareBytes(stage.plan.spareBytes);
    allowGarbage(stage.plan.spareBytes);
    // What is kept, such as a broadcast side's table, is outside the memory budget.
    for (const older of stages.values()) older.kept.clear();
    stages.set(key, stage);
    return stage;
  }

  async function run(launch: TaskLaunch): Promise<TaskReport> {
    const started = performance.now();
    const attempt = new Attempt(launch, host, plugins as unknown as ThreadPlugins);
    let outcome: TaskOutcome;
    try {
      outcome = await succeed(attempt, stages.get(launch.planKey) ?? (await loadStage(launch.planKey)));
    } catch (error) {
      attempt.abort();
      await attempt.end().catch(() => {});
      restoreSettings();
      // The failed attempt may have changed what its functions captured.
      stages.delete(launch.planKey);
      outcome = host.isCancelled() ? { _tag: "Killed" } : failureOf(attempt.inputFailure?.error ?? error);
    }
    attempt.metrics.runMs = performance.now() - started;
    return { taskId: launch.taskId, outcome, metrics: attempt.metrics };
  }

  function forget(keys: readonly string[]): void {
    for (const key of keys) stages.delete(key);
    forgetBroadcasts(keys);
  }

  return { run, abort: () => currentAttempt()?.abort(), forget, dispose: disposeExecutorLocals };
}
