import { evaluate } from "../simulator/datasets.ts";
import type { Invariant, SimulatedJob } from "../simulator/observation.ts";
import { decodeRecords } from "../simulator/task-run.ts";
import { commandsOf, ensure, eventsOf, launchesOf, nameOf } from "./helpers.ts";

function checkOutput({ id, request, results, saves, files }: SimulatedJob): void {
  const memo = new Map<string, readonly number[]>();
  const show = (partitions: readonly (readonly number[])[]): string =>
    JSON.stringify(request.rdd.varies ? partitions.flat().sort((a, b) => a - b) : partitions);
  const expected = show(request.partitions.map((partition) => evaluate(request.rdd, partition, memo)));
  const isWhole = request.partitions.every((_, index) => results[index]);
  ensure(isWhole, () => `job ${id} succeeded with a result missing`);
  const gave = show(results.map(decodeRecords));
  ensure(gave === expected, () => `job ${id} gave ${gave}, not ${expected}`);
  const saved = show(request.partitions.map((partition) => files.get(partition) ?? []));
  ensure(!saves || saved === expected, () => `job ${id} saved ${saved}, not ${expected}`);
}

function addTo(sets: Map<number, Set<number>>, key: number, member: number): void {
  sets.set(key, (sets.get(key) ?? new Set<number>()).add(member));
}

export const jobInvariants = {
  /** A job that succeeds gives, and saves, what a sequential evaluation gives. No record is lost or doubled. */
  correctResults: (run) => ({
    afterStep(step) {
      for (const { jobId, error } of commandsOf(step, "EndJob")) if (!error) checkOutput(run.jobs[jobId]);
    },
  }),

  /** Every job ends, and once the faults are over a new job succeeds. */
  progress: (run) => ({
    atEnd() {
      for (const { id, endedAt, error, isProbe } of run.jobs) {
        ensure(endedAt !== undefined, () => `job ${id} never ended`);
        ensure(!isProbe || !error, () => `job ${id} failed after the faults were over: ${error?.message}`);
      }
    },
  }),

  /** Once all jobs have ended, the scheduler holds nothing of them and needs no timer. */
  nothingLeaks: ({ scheduler, jobs, plans }) => ({
    atEnd() {
      if (jobs.some((job) => job.endedAt === undefined)) return;
      const { dag, tasks } = scheduler;
      const { sets, attempts, pools } = tasks;
      const tables = { jobs: dag.jobs, stages: dag.graph.stages, sets, attempts, pools: pools.root.members, plans };
      for (const [name, { size }] of Object.entries(tables)) ensure(size === 0, () => `${size} ${name} are left over`);
    },
  }),

  /** Each result, each partition's accumulator updates and each job's end are delivered once, and nothing after the end. */
  deliveredOnce() {
    const delivered = new Set<string>();
    const deliver = (jobId: number, what: string): void => {
      ensure(!delivered.has(what), () => `${what} came twice`);
      ensure(!delivered.has(`the end of job ${jobId}`), () => `${what} came after the end of job ${jobId}`);
      delivered.add(what);
    };
    return {
      afterStep({ commands }) {
        for (const command of commands) {
          if (command._tag === "EndJob") deliver(command.jobId, `the end of job ${command.jobId}`);
          if (command._tag === "DeliverResult")
            deliver(command.jobId, `result ${command.index} of job ${command.jobId}`);
          if (command._tag !== "DeliverAccumulators") continue;
          const [stageId, partition] = decodeRecords(command.updates);
          deliver(command.jobId, `the accumulator update of partition ${partition} of stage ${stageId}`);
        }
      },
    };
  },

  /**
   * A job fails only when a task has used up `task.maxFailures` on failures of its own, a stage has used up
   * `stage.maxConsecutiveAttempts`, indeterminate output was lost, a task is excluded everywhere, or it was cancelled.
   */
  failuresAreJustified({ settings, jobs }) {
    const failures = new Map<string, number>();
    const lastAttempt = new Map<number, number>();
    const fetchFailedAttempts = new Map<number, Set<number>>();
    const stagesOfJob = new Map<number, Set<number>>();
    let hadFault = false;
    return {
      faultBegan() {
        hadFault = true;
      },
      afterStep(step) {
        const { input } = step;
        for (const event of eventsOf(step)) {
          if (event._tag === "JobStarted")
            for (const { stageId } of event.stages) addTo(stagesOfJob, event.jobId, stageId);
          if (event._tag === "StageSubmitted")
            for (const jobId of event.jobIds) addTo(stagesOfJob, jobId, event.stage.stageId);
          if (event._tag !== "TaskEnded") continue;
          const { task, status } = event;
          const isToBlame = status === "executorLost" && input._tag === "ExecutorLost" && input.causedByApplication;
          if (status === "failed" || isToBlame) failures.set(nameOf(task), (failures.get(nameOf(task)) ?? 0) + 1);
          if (status === "fetchFailed") addTo(fetchFailedAttempts, task.stageId, task.stageAttempt);
        }
        for (const { stageId, stageAttempt } of launchesOf(step)) lastAttempt.set(stageId, stageAttempt);
        for (const { jobId, error } of commandsOf(step, "EndJob")) {
          if (!error) continue;
          let justified = error.message.includes("excluded from every") && settings.get("excludeOnFailure.enabled");
          if (error._tag === "JobCancelledError") justified = input._tag === "JobCancelled" && input.jobId === jobId;
          else if (error._tag === "TaskFailedError") {
            const name = nameOf({ ...error, stageAttempt: lastAttempt.get(error.stageId) ?? 0 });
            justified ||= (failures.get(name) ?? 0) >= settings.get("task.maxFailures");
          } else if (error.message.includes("may differ")) justified = jobs[jobId].request.rdd.varies;
          else {
            const limit = settings.get("stage.maxConsecutiveAttempts");
            justified ||= [...(stagesOfJob.get(jobId) ?? [])].some(
              (id) => (fetchFailedAttempts.get(id)?.size ?? 0) >= limit,
            );
          }
          // Releasing an executor under dynamic allocation loses its output, as a fault would.
          const mayFail = hadFault || settings.get("dynamicAllocation.enabled");
          ensure(justified && mayFail, () => `job ${jobId} had no cause to fail with: ${error.message}`);
        }
      },
    };
  },
} satisfies Record<string, Invariant["watch"]>;

/**
 * No job's tasks wait longer than this for a core while jobs that came later are given cores. It is not among the
 * standard invariants: under FAIR, a pool with no minimum share may rightly wait behind others.
 */
export function noStarvation(limitMs: number): Invariant {
  return {
    name: "noStarvation",
    watch: ({ scheduler }) => ({
      afterStep(step) {
        const { sets, attempts } = scheduler.tasks;
        for (const { taskId } of launchesOf(step)) {
          const winner = attempts.get(taskId)?.set.jobId ?? -1;
          for (const { jobId, pending, running, waitingSince } of sets) {
            const waitedMs = step.time - waitingSince;
            ensure(
              jobId >= winner || pending === 0 || running > 0 || waitedMs <= limitMs,
              () => `job ${jobId} has had no core for ${Math.round(waitedMs)} ms, and job ${winner} overtook it`,
            );
          }
        }
      },
    }),
  };
}
