import {
  BlockManagerMaster,
  ClusterError,
  ClusterManager,
  type Demand,
  EventBus,
  type HibanaError,
  type Job,
  JobAbortedError,
  JobCancelledError,
  KillTasks,
  LaunchTasks,
  RecallTasks,
  Transport,
} from "@hibana/core";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Command, Input } from "../machine.ts";
import type { Scheduler } from "../scheduler.ts";
import { Alarm, now } from "./alarm.ts";
import { makeLane } from "./lane.ts";

/** Feeds the state machine and carries out its commands. */
export interface Driver {
  /** One synchronous step. */
  dispatch(input: Input): void;
  runJob(job: Job): Effect.Effect<void, HibanaError>;
}

interface Caller {
  readonly job: Job;
  resume(result: Effect.Effect<void, HibanaError>): void;
}

function sameCounts(a: ReadonlyMap<string, number>, b: ReadonlyMap<string, number>): boolean {
  return a.size === b.size && a.entries().every(([key, count]) => b.get(key) === count);
}

function sameDemand(a: Demand, b: Demand): boolean {
  return (
    a.pendingTasks === b.pendingTasks &&
    a.targetExecutors === b.targetExecutors &&
    sameCounts(a.runningTasks, b.runningTasks) &&
    sameCounts(a.preferredHosts, b.preferredHosts)
  );
}

/** The jobs that are being waited for. */
class Callers {
  private readonly waiting = new Map<number, Caller>();
  private nextJobId = 0;
  private readonly dispatch: (input: Input) => void;

  constructor(dispatch: (input: Input) => void) {
    this.dispatch = dispatch;
  }

  run(job: Job): Effect.Effect<void, HibanaError> {
    return Effect.async((resume) => {
      const jobId = this.nextJobId++;
      this.waiting.set(jobId, { job, resume });
      this.dispatch({ _tag: "JobSubmitted", jobId, job });
      return Effect.sync(() => {
        this.cancel(jobId, new JobCancelledError({ message: `${job.operation} at ${job.callSite} was interrupted.` }));
      });
    });
  }

  /** A callback that throws fails its own job, and no other. */
  deliver(jobId: number, callback: (job: Job) => void): void {
    const job = this.waiting.get(jobId)?.job;
    if (!job) return;
    try {
      callback(job);
    } catch (cause) {
      const message = `${job.operation} at ${job.callSite} failed on the driver while it took in a result: ${cause}`;
      this.cancel(jobId, new JobAbortedError({ message, cause }));
    }
  }

  end(jobId: number, error: HibanaError | undefined): void {
    const caller = this.waiting.get(jobId);
    this.waiting.delete(jobId);
    caller?.resume(error ? Effect.fail(error) : Effect.void);
  }

  private cancel(jobId: number, error: HibanaError): void {
    this.end(jobId, error);
    this.dispatch({ _tag: "JobCancelled", jobId, error });
  }
}

type Services = Transport | ClusterManager | BlockManagerMaster | EventBus | Scope.Scope;

/** Makes the function that carries out one command. */
function makePerformer(
  callers: Callers,
  dispatch: Driver["dispatch"],
): Effect.Effect<(command: Command) => void, never, Services> {
  return Effect.gen(function* () {
    const [transport, manager, blocks, bus] = yield* Effect.all([
      Transport,
      ClusterManager,
      BlockManagerMaster,
      EventBus,
    ]);
    // Chores may wait on other processes, which must not hold up launches.
    const [orders, chores] = yield* Effect.all([makeLane, makeLane]);
    return (command) => {
      switch (command._tag) {
        case "Launch":
          return orders(transport.send(command.executorId, LaunchTasks, command.tasks));
        case "Kill":
          return orders(transport.send(command.executorId, KillTasks, command.taskIds));
        case "Recall":
          return orders(transport.send(command.executorId, RecallTasks, command.taskIds));
        case "DeliverResult":
          return callers.deliver(command.jobId, (job) => job.onResult(command.index, command.result));
        case "DeliverAccumulators":
          return callers.deliver(command.jobId, (job) => job.onAccumulators(command.updates, command.stage));
        case "EndJob":
          return callers.end(command.jobId, command.error);
        case "DropBlocks": {
          const drop = Effect.forEach(command.rddIds, (rddId) => blocks.removeRdd(rddId), { discard: true });
          return chores(Effect.map(drop, () => dispatch({ _tag: "BlocksDropped" })));
        }
        case "ReleaseExecutors":
          return chores(manager.releaseExecutors(command.executorIds));
        case "Warn":
          return console.error(`hibana: ${command.message}`);
        case "Publish":
          return bus.publish(command.event);
      }
    };
  });
}

/** Makes the function that tells the cluster manager of the demand, if it has changed. Only the latest is sent. */
function makeDemandReporter(scheduler: Scheduler): Effect.Effect<() => void, never, ClusterManager | Scope.Scope> {
  return Effect.gen(function* () {
    const [manager, lane] = yield* Effect.all([ClusterManager, makeLane]);
    let last: Demand | undefined;
    let isQueued = false;
    const report = Effect.suspend(() => {
      isQueued = false;
      const demand = scheduler.demand();
      if (last && sameDemand(last, demand)) return Effect.void;
      last = demand;
      return manager.setDemand(demand);
    });
    return () => {
      if (isQueued) return;
      isQueued = true;
      lane(report);
    };
  });
}

/** A custom policy is user code. If it throws, jobs fail with its error and do not hang. */
function stepOrFail(scheduler: Scheduler, input: Input): Command[] {
  try {
    return scheduler.step(input, now());
  } catch (cause) {
    const error = new ClusterError({ message: `The scheduler or its policy failed: ${cause}`, cause });
    return scheduler.step({ _tag: "Failed", error }, now());
  }
}

export function makeDriver(scheduler: Scheduler): Effect.Effect<Driver, never, Services> {
  return Effect.gen(function* () {
    const inputs: Input[] = [];
    const callers = new Callers(dispatch);
    const alarm = new Alarm(() => dispatch({ _tag: "Woken" }));
    const perform = yield* makePerformer(callers, dispatch);
    const reportDemand = yield* makeDemandReporter(scheduler);

    function dispatch(input: Input): void {
      // A command can lead straight back here, through a listener or a local executor. Its input then waits its turn.
      if (inputs.push(input) > 1) return;
      for (const next of inputs) for (const command of stepOrFail(scheduler, next)) perform(command);
      inputs.length = 0;
      alarm.set(scheduler.wakeAt, scheduler.dag.jobs.size > 0);
      reportDemand();
    }

    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        dispatch({ _tag: "Stopped" });
        alarm.clear();
      }),
    );
    dispatch({ _tag: "Woken" });
    return { dispatch, runJob: (job) => callers.run(job) };
  });
}
