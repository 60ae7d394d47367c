import type { Contender, SchedulingMode } from "@hibana/core";
import { defaultPolicy, type Scheduler } from "@hibana/scheduler";
import type { Invariant } from "../simulator/observation.ts";
import { commandsOf, ensure, eventsOf, InFlight, launchesOf, nameOf } from "./helpers.ts";

type Pool = Scheduler["tasks"]["pools"]["root"];
type Member = Pool["members"] extends Set<infer Each> ? Each : never;

/** Whether it would take any core at all. */
function isEager(member: Member): boolean {
  if (member.kind === "pool") return member.members.values().some(isEager);
  return !member.zombie && member.tasks.size > 0 && !member.tasks.isLocated;
}

/** The smaller goes first. It is written apart from the policy, so that the two check each other. */
function rank(member: Contender, running: number, mode: SchedulingMode): [number, number] {
  if (mode === "FIFO") return [member.jobId, member.stageId];
  return running < member.minShare ? [0, running / member.minShare] : [1, running / member.weight];
}

/** How long a queue may be stuck before it is recalled: the patience for it, and a round of review. */
const RECALL_MS = 201;

export const placementInvariants = {
  /** Each pool counts exactly its members' tasks, each executor its own, and no task starts without a free core. */
  countsAddUp({ scheduler, settings }) {
    const { pools, executors } = scheduler.tasks;
    const inFlight = new InFlight();
    const checkPool = (pool: Pool): void => {
      for (const count of ["running", "pending"] as const) {
        const sum = pool.members.values().reduce((total, member) => total + member[count], 0);
        ensure(
          pool[count] === sum,
          () => `pool "${pool.name}" counts ${pool[count]} ${count} tasks, and its members ${sum}`,
        );
      }
      for (const member of pool.members) if (member.kind === "pool") checkPool(member);
    };
    return {
      afterStep(step) {
        inFlight.update(step);
        checkPool(pools.root);
        ensure(pools.root.running === inFlight.size, () => `${inFlight.size} tasks are out, not ${pools.root.running}`);
        for (const { executorId } of commandsOf(step, "Launch")) {
          const executor = executors.byId.get(executorId);
          ensure(executor && !executor.leaving, () => `tasks went to ${executorId}, which is gone`);
          const load = [...inFlight.values()].filter((launch) => launch.executorId === executorId).length;
          ensure(load === executor.load, () => `${executorId} has ${load} tasks, not ${executor.load}`);
          ensure(load <= executor.cores || settings.get("scheduler.launchAhead"), () => `${executorId} is overloaded`);
        }
        for (const { task } of eventsOf(step, "TaskStarted")) {
          const executor = executors.byId.get(task.executorId);
          if (!executor?.running.has(scheduler.tasks.attempts.get(task.taskId) as never)) continue;
          ensure(executor.running.size <= executor.cores, () => `${executor.id} runs more tasks than it has cores`);
        }
      },
    };
  },

  /** Under the default policy, no core goes to a stage or pool while a sibling that ranks before it would take it. */
  schedulingOrder: ({ scheduler, settings, policy }) => ({
    afterStep(step) {
      if (policy !== defaultPolicy || settings.get("excludeOnFailure.enabled")) return;
      for (const { taskId } of launchesOf(step)) {
        let winner: Member | undefined = scheduler.tasks.attempts.get(taskId)?.set;
        for (let pool: Pool | undefined = winner?.pool; winner && pool; winner = pool, pool = pool.parent) {
          for (const rival of pool.members) {
            // A pool's place under FIFO changes as its stages run out of tasks, so it cannot be told afterwards.
            if (rival === winner || !isEager(rival) || (pool.mode === "FIFO" && winner.kind === "pool")) continue;
            const [ours, theirs] = [rank(winner, winner.running - 1, pool.mode), rank(rival, rival.running, pool.mode)];
            const { name } = winner;
            ensure((ours[0] - theirs[0] || ours[1] - theirs[1]) <= 0, () => `${name} got a core before ${rival.name}`);
          }
        }
      }
    },
  }),

  /** A core stays free while a task waits for no longer than the locality waits, or a queued one for a recall. */
  coresDoNotIdle({ scheduler, settings }) {
    const { sets, executors } = scheduler.tasks;
    const waits = (["process", "node", "rack"] as const).map((level) => settings.get(`locality.wait.${level}`));
    const longestWait = waits.reduce((sum, wait) => sum + wait, 0.001);
    let waitingSince = new Map<unknown, number>();
    return {
      afterStep({ time }) {
        const before = waitingSince;
        waitingSince = new Map();
        if (executors.free.size === 0 || settings.get("excludeOnFailure.enabled")) return;
        const waits = (waiter: unknown, limitMs: number, name: string): void => {
          const since = before.get(waiter) ?? time;
          ensure(time - since <= limitMs, () => `${name} has waited ${Math.round(time - since)} ms beside a free core`);
          waitingSince.set(waiter, since);
        };
        for (const set of sets) {
          if (set.zombie) continue;
          if (set.tasks.size > 0) waits(set, longestWait, set.name);
          for (const attempt of set.attempts) {
            if (attempt.startedAt === undefined && !attempt.recalled && !attempt.killed)
              waits(attempt, RECALL_MS, nameOf(attempt.launch));
          }
        }
      },
    };
  },

  /** A copy needs enough successes in its stage and a slow original, goes somewhere new, and is never a third. */
  speculationIsSparing({ scheduler, settings }) {
    const { attempts, executors } = scheduler.tasks;
    const inFlight = new InFlight();
    return {
      afterStep(step) {
        inFlight.update(step);
        for (const launch of launchesOf(step)) {
          const name = nameOf(launch);
          const others = [...inFlight.values()].filter(
            (other) => other.taskId !== launch.taskId && nameOf(other) === name,
          );
          if (others.length === 0) continue;
          ensure(settings.get("speculation") && others.length === 1, () => `${name} has ${others.length + 1} copies`);
          const [copy, original] = [attempts.get(launch.taskId), attempts.get(others[0].taskId)];
          ensure(copy && original, () => `the scheduler has lost track of ${name}`);
          const key = executors.hosts.size > 1 ? "host" : "id";
          ensure(copy.executor[key] !== original.executor[key], () => `${name} runs twice on ${copy.executor[key]}`);
          const total = copy.set.spec.partitions.length;
          const needed = Math.max(1, Math.floor(settings.get("speculation.quantile") * total));
          ensure(total - copy.set.remaining >= needed, () => `${name} was copied before ${needed} tasks had succeeded`);
          const ranMs = step.time - (original.startedAt ?? step.time);
          ensure(ranMs > settings.get("speculation.minTaskRuntime"), () => `${name} was copied after only ${ranMs} ms`);
        }
      },
    };
  },

  /** An excluded executor gets none of the tasks that it is excluded from. */
  exclusionsHold({ scheduler, settings }) {
    const excludedUntil = new Map<string, number>();
    const barred = new Set<string>();
    const killed = new Set<number>();
    const barsAtOnce = settings.get("excludeOnFailure.task.maxTaskAttemptsPerExecutor") === 1;
    return {
      afterStep(step) {
        if (!settings.get("excludeOnFailure.enabled")) return;
        for (const event of eventsOf(step)) {
          if (event._tag === "StageEnded")
            for (const key of barred) if (key.endsWith(`:${event.stageId}`)) barred.delete(key);
          if (event._tag === "ExecutorExcluded") {
            if (event.until === undefined) barred.add(`${event.executorId}:${event.stageId}`);
            else excludedUntil.set(event.executorId, event.until);
          }
          if (event._tag !== "TaskEnded" || event.status !== "failed" || killed.has(event.task.taskId)) continue;
          if (barsAtOnce && scheduler.tasks.executors.byId.size > 1)
            barred.add(`${event.task.executorId} ${nameOf(event.task)}`);
        }
        for (const taskId of commandsOf(step, "Kill").flatMap(({ taskIds }) => taskIds)) killed.add(taskId);
        for (const launch of launchesOf(step)) {
          const { executorId, stageId } = launch;
          const isBarred = barred.has(`${executorId}:${stageId}`) || barred.has(`${executorId} ${nameOf(launch)}`);
          const isExcluded = (excludedUntil.get(executorId) ?? 0) > step.time;
          ensure(!isBarred && !isExcluded, () => `${nameOf(launch)} went to ${executorId}, which is excluded`);
        }
      },
    };
  },

  /** Dynamic allocation keeps within its limits, releases only idle executors, and comes down to the minimum at last. */
  allocationIsBounded({ scheduler, settings, blocks }) {
    const min = settings.get("dynamicAllocation.minExecutors");
    const max = settings.get("dynamicAllocation.maxExecutors") ?? Infinity;
    const { executors } = scheduler.tasks;
    return {
      afterStep(step) {
        for (const { target } of eventsOf(step, "ExecutorTargetChanged")) {
          ensure(target >= min && target <= max, () => `${target} executors were asked for`);
        }
        for (const id of commandsOf(step, "ReleaseExecutors").flatMap(({ executorIds }) => executorIds)) {
          ensure(executors.byId.get(id)?.load === 0, () => `${id} was released while it had tasks`);
        }
      },
      atEnd() {
        if (!settings.get("dynamicAllocation.enabled") || scheduler.dag.jobs.size > 0) return;
        const idle = executors.staying().filter(({ id }) => !blocks.holdsBlocks(id));
        ensure(idle.length <= min, () => `${idle.length} idle executors were never released`);
      },
    };
  },
} satisfies Record<string, Invariant["watch"]>;
