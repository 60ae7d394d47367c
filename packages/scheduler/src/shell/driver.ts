import { isDeepStrictEqual } from "node:util";
import {
  BlockManagerMaster,
  ClusterError,
  ClusterManager,
  type Demand,
  EventBus,
  KillTasks,
  LaunchTasks,
  RecallTasks,
  SerialQueue,
  sleepInBackground,
  steadyMillis,
  Transport,
  type Turn,
} from "@hibana/core";
import * as Effect from "effect/Effect";
import type { RuntimeFiber } from "effect/Fiber";
import * as FiberSet from "effect/FiberSet";
import type { Command, Input } from "../machine.ts";
import type { Scheduler } from "../scheduler.ts";
import { Callers } from "./callers.ts";

type Fork = (effect: Effect.Effect<void>) => RuntimeFiber<void>;

/** Gives the function that tells the cluster manager of the demand, if it has changed. Only the latest is sent. */
function demandReporter(scheduler: Scheduler, manager: ClusterManager["Type"], fork: Fork): () => void {
  const queue = new SerialQueue();
  let last: Demand | undefined;
  const report: Turn = () => {
    const demand = scheduler.demand();
    if (isDeepStrictEqual(last, demand)) return;
    last = demand;
    return fork(Effect.suspend(() => manager.setDemand(demand)).pipe(Effect.catchAllDefect(Effect.logError)));
  };
  return () => queue.add(report).run();
}

/** Feeds the state machine its inputs and the time, and carries out its commands. */
export const driveScheduler = Effect.fnUntraced(function* (scheduler: Scheduler) {
  const [transport, manager, blocks, bus] = yield* Effect.all([
    Transport,
    ClusterManager,
    BlockManagerMaster,
    EventBus,
  ]);
  const clock = yield* Effect.clock;
  const fork: Fork = yield* Effect.interruptible(FiberSet.makeRuntime<never, void, never>());
  const inputs = new SerialQueue();
  const callers = new Callers(dispatch);
  const reportDemand = demandReporter(scheduler, manager, fork);
  // Chores may wait on other processes, which must not hold up launches.
  const [order, chore] = [inOrder(), inOrder()];
  const whileJobsRun = setInterval(() => {}, 2 ** 30).unref();
  const watches = new Set<{ readonly taskId: number; readonly callback: () => void }>();
  let alarm: { readonly ringsAt: number; readonly sleeper: RuntimeFiber<void> } | undefined;

  /** A policy or a plugin has thrown, or an assertion. Nothing that the scheduler knows can be trusted any more. */
  function breakDown(cause: unknown): void {
    whileJobsRun.unref();
    callers.breakDown(new ClusterError({ message: `The scheduler or its policy failed: ${cause}`, cause }));
  }

  /** A command can lead straight back here, through a listener or a local executor. Its input then waits its turn. */
  function dispatch(input: Input): void {
    inputs.add(() => guarded(step, input)).run();
  }

  function inOrder(queue = new SerialQueue()): (work: Effect.Effect<void>) => void {
    const onDefect = (defect: unknown): Effect.Effect<void> => Effect.sync(() => breakDown(defect));
    return (work) => queue.add(() => fork(Effect.catchAllDefect(work, onDefect))).run();
  }

  function guarded<Argument>(act: (argument: Argument) => void, argument: Argument): void {
    try {
      act(argument);
    } catch (cause) {
      breakDown(cause);
    }
  }

  function step(input: Input): void {
    if (input._tag === "ExecutorAdded") blocks.addExecutor(input.executor);
    if (input._tag === "ExecutorLost") blocks.removeExecutor(input.executorId);
    for (const command of scheduler.step(input, steadyMillis(clock))) guarded(perform, command);
    reportDemand();
    for (const watch of watches) {
      if (!scheduler.tasks.attempts.has(watch.taskId) && watches.delete(watch)) watch.callback();
    }
    if (callers.breakdown) return;
    wakeBy(scheduler.wakeAt);
    if (scheduler.dag.jobs.size > 0) whileJobsRun.ref();
    else whileJobsRun.unref();
  }

  /** The alarm may ring early, so that it seldom needs to be set again. */
  function wakeBy(ringsAt: number): void {
    if (ringsAt >= (alarm?.ringsAt ?? Infinity)) return;
    alarm?.sleeper.unsafeInterruptAsFork(alarm.sleeper.id());
    const ring = Effect.map(sleepInBackground(Math.max(1, Math.ceil(ringsAt - steadyMillis(clock)))), () => {
      alarm = undefined;
      dispatch({ _tag: "Woken" });
    });
    alarm = { ringsAt, sleeper: fork(ring) };
  }

  function perform(command: Command): unknown {
    switch (command._tag) {
      case "Launch":
        return order(transport.send(command.executorId, LaunchTasks, command.tasks));
      case "Kill":
        return order(transport.send(command.executorId, KillTasks, command.taskIds));
      case "Recall":
        return order(transport.send(command.executorId, RecallTasks, command.taskIds));
      case "DeliverResult":
        return callers.deliver(command.jobId, (job) => job.onResult(command.index, command.result));
      case "DeliverAccumulators":
        return callers.deliver(command.jobId, (job) => job.onAccumulators(command.updates, command.stage));
      case "EndJob":
        return callers.end(command.jobId, command.error);
      case "DropBlocks": {
        const drop = Effect.forEach(command.rddIds, (rddId) => blocks.removeRdd(rddId), { discard: true });
        return chore(Effect.map(drop, () => dispatch({ _tag: "BlocksDropped" })));
      }
      case "ReleaseExecutors":
        // No job waits for this.
        return chore(Effect.catchAllDefect(manager.releaseExecutors(command.executorIds), Effect.logError));
      case "Warn":
        return fork(Effect.logWarning(command.message));
      case "Publish":
        return bus.publish(command.event);
    }
  }

  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      dispatch({ _tag: "Stopped" });
      clearInterval(whileJobsRun);
    }),
  );
  dispatch({ _tag: "Woken" });
  // The first job finds the executors that are there already.
  for (const event of yield* manager.events.takeAll) dispatch(event);
  yield* Effect.forkScoped(Effect.interruptible(Effect.forever(Effect.map(manager.events.take, dispatch))));
  const whenEnded = (taskId: number, callback: () => void): unknown =>
    scheduler.tasks.attempts.has(taskId) ? watches.add({ taskId, callback }) : callback();
  return { dispatch, callers, whenEnded };
});
