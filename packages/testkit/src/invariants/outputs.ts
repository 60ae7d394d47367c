import type { Scheduler } from "@hibana/scheduler";
import type { Invariant } from "../simulator/observation.ts";
import { ensure, eventsOf, InFlight, launchesOf } from "./helpers.ts";

/** The executor of each registered map output, by the id of the task that wrote it. */
function registered(scheduler: Scheduler): Map<number, string> {
  const holders = new Map<number, string>();
  for (const { outputs } of scheduler.outputs.shuffles.values()) {
    for (const output of outputs) if (output) holders.set(output.mapId, output.executorId);
  }
  return holders;
}

export const outputInvariants = {
  /** The epoch never falls, rises whenever output is unregistered, and goes out with every task. */
  epochRises({ scheduler }) {
    let epoch = 0;
    let before = new Map<number, string>();
    return {
      afterStep(step) {
        const now = scheduler.outputs.epoch;
        const after = registered(scheduler);
        ensure(now >= epoch, () => `the epoch fell from ${epoch} to ${now}`);
        ensure(
          now > epoch || before.keys().every((mapId) => after.has(mapId)),
          () => "output went, and the epoch stayed",
        );
        for (const launch of launchesOf(step))
          ensure(launch.epoch === now, () => `task ${launch.taskId} has an old epoch`);
        [epoch, before] = [now, after];
      },
    };
  },

  /** Output that is known to be lost is not registered, however late its task's success arrives. */
  lostOutputIsForgotten({ scheduler }) {
    /** For each executor, the task id below which all of its output is known to be lost. */
    const lostBelow = new Map<string, number>();
    return {
      afterStep(step) {
        const { input } = step;
        if (input._tag === "ExecutorLost" && !input.shuffleFilesSurvive) lostBelow.set(input.executorId, Infinity);
        const events = eventsOf(step);
        for (const [position, event] of events.entries()) {
          // Only a failure that ends a stage attempt is sure to be news.
          if (input._tag !== "TasksEnded" || event._tag !== "TaskEnded" || events[position + 1]?._tag !== "StageEnded")
            continue;
          const outcome = input.reports.find(({ taskId }) => taskId === event.task.taskId)?.outcome;
          if (outcome?._tag !== "FetchFailed" || !outcome.origin.map || !outcome.origin.unreachable) continue;
          const { executorId } = outcome.origin.map;
          lostBelow.set(executorId, Math.max(lostBelow.get(executorId) ?? 0, event.task.taskId));
        }
        if (lostBelow.size === 0) return;
        for (const [mapId, executorId] of registered(scheduler)) {
          ensure(
            mapId >= (lostBelow.get(executorId) ?? 0),
            () => `the lost output of task ${mapId} on ${executorId} is registered`,
          );
        }
      },
    };
  },

  /** Determinate output is unregistered only when its own executor is lost or fails a fetch. */
  goodOutputIsKept({ scheduler, scenario }) {
    if (scenario.datasets.some((dataset) => "indeterminate" in dataset && dataset.indeterminate)) return {};
    let before = new Map<number, string>();
    return {
      afterStep({ input }) {
        const after = registered(scheduler);
        const suspects = input._tag === "ExecutorLost" && !input.shuffleFilesSurvive ? [input.executorId] : [];
        for (const { outcome } of input._tag === "TasksEnded" ? input.reports : []) {
          if (outcome._tag === "FetchFailed" && outcome.origin.map) suspects.push(outcome.origin.map.executorId);
        }
        for (const [mapId, executorId] of before) {
          ensure(
            after.has(mapId) || suspects.includes(executorId),
            () => `the output of task ${mapId} went for no reason`,
          );
        }
        before = after;
      },
    };
  },

  /** One task at a time may commit a partition, over all stage attempts. Only its failure lets another. */
  oneCommitter() {
    const inFlight = new InFlight();
    const succeeded = new Set<number>();
    const holders = new Map<string, number>();
    return {
      afterStep(step) {
        for (const { taskId, outcome } of step.input._tag === "TasksEnded" ? step.input.reports : []) {
          if (outcome._tag === "Succeeded" && inFlight.has(taskId)) succeeded.add(taskId);
        }
        inFlight.update(step);
      },
      commitAsked({ launch: { taskId, stageId, partition }, granted }) {
        if (!granted) return;
        ensure(inFlight.has(taskId), () => `task ${taskId} may commit, though it has been given up`);
        const name = `partition ${partition} of stage ${stageId}`;
        const holder = holders.get(name) ?? -1;
        ensure(
          !inFlight.has(holder) && !succeeded.has(holder),
          () => `tasks ${holder} and ${taskId} may both commit ${name}`,
        );
        holders.set(name, taskId);
      },
    };
  },
} satisfies Record<string, Invariant["watch"]>;
