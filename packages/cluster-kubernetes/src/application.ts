import {
  type Allocator,
  DriverLink,
  executorSettings,
  executorSize,
  executorTarget,
  initialExecutors,
  type Tls,
} from "@hibana/cluster";
import { Application, ClusterError, Config, type ConfigError, lifecycle, steadyMillis } from "@hibana/core";
import type { V1Pod } from "@kubernetes/client-node";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";
import { PodAllocator, type PodCommand, type PodInput } from "./allocator.ts";
import { type Api, cannot, isFinal } from "./api/client.ts";
import { followPods } from "./api/follow.ts";
import { type HeldLease, holdLease } from "./lease.ts";
import { describePod, ownedBy, type PodPlan, secretOf, selectorOf } from "./pod/spec.ts";
import { stateOf } from "./pod/state.ts";

const TICK_MS = 250;

/** Runs the allocator's commands until the scope closes, and gives the function that feeds it. `pod` has no name yet. */
function runAllocator(
  api: Api,
  pod: V1Pod,
  { lease, renewNow }: HeldLease,
): Effect.Effect<(input: PodInput) => void, never, Config | DriverLink | Scope.Scope> {
  return Effect.gen(function* () {
    const config = yield* Config;
    const { roster, events, pulse } = yield* DriverLink;
    const clock = yield* Effect.clock;
    const fork = yield* FiberSet.makeRuntime<never>();
    const machine = new PodAllocator({
      prefix: `${lease.metadata.name}-exec-`,
      maxPendingPods: config.get("kubernetes.allocation.maxPendingPods"),
      maxStartFailures: config.get("kubernetes.executor.maxStartFailures"),
      pullTimeoutMs: config.get("kubernetes.container.image.pullTimeout"),
    });
    const verdicts = new Map<string, () => void>();
    const joined = new WeakSet<object>();

    const create = (name: string): Effect.Effect<void> =>
      Effect.match(api.create("pods", { ...pod, metadata: { ...pod.metadata, name } }), {
        onSuccess: () => dispatch({ _tag: "Created", name }),
        onFailure: (error) => dispatch({ _tag: "NotCreated", name, why: error.message, isFinal: isFinal(error) }),
      });
    const remove = (name: string): Effect.Effect<void> =>
      Effect.ignore(
        Effect.map(api.remove("pods", name, { gracePeriodSeconds: 1 }), () => dispatch({ _tag: "Deleted", name })),
      );
    const obey = (command: PodCommand): unknown => {
      switch (command._tag) {
        case "Create":
          return fork(create(command.name));
        case "Delete":
          return fork(remove(command.name));
        case "Ended":
          roster.abandon(command.name, command.exit.reason, command.exit.outcome);
          verdicts.get(command.name)?.();
          verdicts.delete(command.name);
          // Losing a pod may be the first sign that the Lease was deleted.
          return renewNow();
        case "Waiting":
          return events.unsafeOffer({ _tag: "Waiting", reason: command.message });
        case "Warn":
          return fork(Effect.logWarning(command.message));
        case "Fail":
          return events.unsafeOffer({ _tag: "Failed", error: new ClusterError({ message: command.message }) });
      }
    };
    const dispatch = (input: PodInput): void => {
      const arrivals = roster.executors().filter((executor) => !joined.has(executor));
      for (const executor of arrivals) joined.add(executor);
      const inputs = [...arrivals.map(({ containerId: name }) => ({ _tag: "Joined", name }) as const), input];
      for (const command of inputs.flatMap((each) => machine.step(each, steadyMillis(clock)))) obey(command);
    };

    roster.awaitVerdict = (name) =>
      new Promise((resolve) => {
        verdicts.set(name, resolve);
        dispatch({ _tag: "Left", name });
      });
    fork(Effect.forever(Effect.map(pulse.wait(TICK_MS), () => dispatch({ _tag: "Tick" }))));
    return dispatch;
  });
}

/** Keeps executor pods for one application, until the scope closes. */
export function allocatePods(
  api: Api,
  tls: Tls | undefined,
): Effect.Effect<Allocator, ClusterError | ConfigError, Config | Application | DriverLink | Scope.Scope> {
  return Effect.gen(function* () {
    const config = yield* Config;
    const { id, name } = yield* Application;
    const { contact, events, stopExecutors } = yield* DriverLink;
    const settings = executorSettings(config);
    const { cores, memoryBytes } = executorSize(settings);
    let targetFor = yield* executorTarget(settings);
    const plan: PodPlan = { role: "executor", id, name, cores, memoryBytes, env: settings.env };
    const template = yield* describePod(plan);

    const held = yield* holdLease(api, plan);
    const ownerReferences = ownedBy(held.lease);
    const secret = secretOf(plan, ownerReferences, { _tag: "Executor", contact, cores, memoryBytes, tls });
    yield* api.create("secrets", secret).pipe(cannot("store the executors' credentials"));

    const pod = { ...template, metadata: { ...template.metadata, ownerReferences } };
    const dispatch = yield* runAllocator(api, pod, held);
    yield* followPods(api, selectorOf(id), {
      listed: (pods) => dispatch({ _tag: "Listed", pods: pods.map((each) => stateOf(each, "executor")) }),
      changed: (each, isGone) => dispatch({ _tag: "Changed", pod: stateOf(each, "executor", isGone) }),
    }).pipe(cannot("watch pods"));

    let executors: number | undefined;
    const aim = (dynamic?: number): void => {
      if (executors === targetFor(dynamic)) return;
      executors = targetFor(dynamic);
      dispatch({ _tag: "Target", executors });
    };
    const life = yield* lifecycle;
    const giveUp = Effect.suspend(() => {
      targetFor = () => 0;
      aim();
      const error = new ClusterError({ message: `The application was killed: its Lease ${id} was deleted.` });
      life.overrule({ status: "killed", reason: error.message });
      return Effect.zipRight(events.offer({ _tag: "Failed", error }), stopExecutors);
    });
    yield* Effect.forkScoped(Effect.interruptible(Effect.zipRight(held.keep, giveUp)));
    aim(initialExecutors(config));
    return {
      defaultParallelism: Effect.sync(() => Math.max(2, (executors ?? 0) * cores)),
      setDemand: ({ targetExecutors }) => Effect.sync(() => aim(targetExecutors)),
    };
  });
}
