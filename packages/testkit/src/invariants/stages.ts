import type { RddNode } from "@hibana/core";
import { partitionsOf } from "../simulator/datasets.ts";
import type { Invariant } from "../simulator/observation.ts";
import { commandsOf, ensure, eventsOf, InFlight, launchesOf, nameOf } from "./helpers.ts";

export const stageInvariants = {
  /** A stage starts only when every shuffle that it reads is whole, or hidden behind a fully cached dataset. */
  parentsFirst({ scheduler, blocks }) {
    const check = (rdd: RddNode): void => {
      if (rdd.level && partitionsOf(rdd).every((partition) => blocks.locations(rdd.id, partition).length > 0)) return;
      for (const dependency of rdd.dependencies) {
        if (dependency.kind === "narrow") check(dependency.parent);
        else {
          const { shuffleId } = dependency;
          ensure(
            scheduler.outputs.blocks(shuffleId, 0),
            () => `a stage started while shuffle ${shuffleId} lacked output`,
          );
        }
      }
    };
    return { stageStarting: check };
  },

  /** A shuffle has one stage, a stage has one live attempt, and only that attempt launches tasks. */
  oneLiveAttempt() {
    const live = new Map<number, number>();
    const stageOfShuffle = new Map<number, number>();
    return {
      afterStep(step) {
        for (const event of eventsOf(step)) {
          if (event._tag === "StageEnded") {
            ensure(
              live.get(event.stageId) === event.stageAttempt,
              () => `stage ${event.stageId} ended without running`,
            );
            live.delete(event.stageId);
          }
          if (event._tag !== "StageSubmitted") continue;
          const { stageId, shuffleId } = event.stage;
          ensure(!live.has(stageId), () => `stage ${stageId} has two live attempts`);
          live.set(stageId, event.stageAttempt);
          if (shuffleId === undefined) continue;
          ensure((stageOfShuffle.get(shuffleId) ?? stageId) === stageId, () => `shuffle ${shuffleId} has two stages`);
          stageOfShuffle.set(shuffleId, stageId);
        }
        for (const launch of launchesOf(step)) {
          ensure(live.get(launch.stageId) === launch.stageAttempt, () => `${nameOf(launch)} was launched by a zombie`);
        }
      },
    };
  },

  /** A partition whose output is registered, or whose result was delivered, is not launched again. */
  onlyMissingPartitions: ({ scheduler, jobs }) => ({
    afterStep(step) {
      for (const launch of launchesOf(step)) {
        const stage = scheduler.dag.graph.stages.values().find(({ id }) => id === launch.stageId);
        ensure(stage, () => `${nameOf(launch)} was launched, though no job needs that stage`);
        const existing =
          stage.kind === "map"
            ? stage.shuffle.outputs[launch.partition]
            : jobs[stage.job.id].results[stage.job.request.partitions.indexOf(launch.partition)];
        ensure(!existing, () => `${nameOf(launch)} was launched, though its output exists`);
      }
    },
  }),

  /** A task is killed as soon as its stage is no longer needed, or another copy has won. */
  unwantedTasksAreKilled({ scheduler }) {
    const inFlight = new InFlight();
    const killed = new Set<number>();
    return {
      afterStep(step) {
        inFlight.update(step);
        for (const taskId of commandsOf(step, "Kill").flatMap(({ taskIds }) => taskIds)) killed.add(taskId);
        const needed = new Set(Array.from(scheduler.dag.graph.stages, (stage) => stage.id));
        const won = eventsOf(step, "TaskEnded").flatMap(({ task, status }) =>
          status === "succeeded" ? nameOf(task) : [],
        );
        for (const launch of inFlight.values()) {
          const isWanted = needed.has(launch.stageId) && (won.length === 0 || !won.includes(nameOf(launch)));
          ensure(isWanted || killed.has(launch.taskId), () => `task ${launch.taskId} is unwanted, and was not killed`);
        }
      },
    };
  },

  /** No task is tried again after `task.maxFailures`, and no stage after `stage.maxConsecutiveAttempts`. */
  retriesAreBounded({ settings }) {
    const taskFailures = new Map<string, number>();
    const fetchFailures = new Map<number, number>();
    const killed = new Set<number>();
    return {
      afterStep(step) {
        let lastStatus: string | undefined;
        for (const event of eventsOf(step)) {
          if (event._tag === "TaskEnded" && event.status === "failed" && !killed.has(event.task.taskId)) {
            taskFailures.set(nameOf(event.task), (taskFailures.get(nameOf(event.task)) ?? 0) + 1);
          } else if (event._tag === "StageEnded" && event.status !== "failed") fetchFailures.delete(event.stageId);
          else if (event._tag === "StageEnded" && lastStatus === "fetchFailed" && event.reason) {
            fetchFailures.set(event.stageId, (fetchFailures.get(event.stageId) ?? 0) + 1);
          } else if (event._tag === "StageSubmitted" && event.stage.shuffleId === undefined) {
            const { stageId } = event.stage;
            const failed = fetchFailures.get(stageId) ?? 0;
            ensure(
              failed < settings.get("stage.maxConsecutiveAttempts"),
              () => `stage ${stageId} runs after ${failed} failures`,
            );
          }
          lastStatus = event._tag === "TaskEnded" ? event.status : undefined;
        }
        for (const taskId of commandsOf(step, "Kill").flatMap(({ taskIds }) => taskIds)) killed.add(taskId);
        for (const launch of launchesOf(step)) {
          const failed = taskFailures.get(nameOf(launch)) ?? 0;
          ensure(failed < settings.get("task.maxFailures"), () => `${nameOf(launch)} runs after ${failed} failures`);
        }
      },
    };
  },
} satisfies Record<string, Invariant["watch"]>;
