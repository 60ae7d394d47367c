import {
  beatAsDriver,
  type DriverHeartbeat,
  DriverLink,
  type DriverServices,
  executorSettings,
  executorSize,
  executorTarget,
  initialExecutors,
  introduction,
  type ManagerPlugin,
  Messaging,
  masterAsker,
} from "@hibana/cluster";
import { Application, Config, type Demand } from "@hibana/core";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { masterBeat } from "./application-master.ts";
import type { Attempt } from "./container-book.ts";
import { containerFor, describeApplication } from "./describe.ts";
import {
  type ApplicationStanding,
  ATTEMPT_VARIABLE,
  type DriverBriefing,
  driverChannel,
  type ExecutorDemand,
  type ExecutorPlan,
  Manager,
  nudgeChannel,
} from "./protocol.ts";

type Brief = (briefing: DriverBriefing) => ExecutorDemand;

/** How a driver reaches its application master. */
interface MasterContact extends Omit<DriverHeartbeat, "hasStarted"> {
  readonly nudge: Effect.Effect<void>;
}

/** The attempt whose container this process runs in. One context at a time has it, and any other is a client. */
const claimAttempt: Effect.Effect<Attempt | undefined, never, Scope.Scope> = Effect.acquireRelease(
  Effect.sync(() => {
    const value = process.env[ATTEMPT_VARIABLE];
    delete process.env[ATTEMPT_VARIABLE];
    return value;
  }),
  (value) => Effect.sync(() => value && Object.assign(process.env, { [ATTEMPT_VARIABLE]: value })),
).pipe(
  Effect.map((value) => {
    const [applicationId, attemptId] = value?.split(" ") ?? [];
    return value ? { applicationId, attemptId } : undefined;
  }),
);

/** Cluster mode: the application master's heartbeat runs here, beside the driver. */
function hostMaster(
  attempt: Attempt,
  plan: ExecutorPlan,
  brief: Brief,
): Effect.Effect<MasterContact, never, DriverServices> {
  return Effect.gen(function* () {
    const { pulse } = yield* DriverLink;
    const { about } = yield* introduction;
    const beat = yield* masterBeat(attempt, plan, (briefing) => Effect.sync(() => brief(briefing)), pulse, about);
    const signOff = (yield* Messaging).request(Manager, { _tag: "Unregister", ...attempt });
    return { id: attempt.attemptId, beat, signOff, nudge: Effect.sync(pulse.wake) };
  });
}

/** Client mode: the application master is a process on a node, which calls here. */
function submitMaster(plan: ExecutorPlan, brief: Brief): Effect.Effect<MasterContact, never, DriverServices> {
  return Effect.gen(function* () {
    const messaging = yield* Messaging;
    const { id } = yield* Application;
    const ask = yield* masterAsker(Manager);
    const description = describeApplication(
      { id, ...(yield* introduction), launch: { _tag: "Manager", program: plan } },
      yield* Config,
    );
    yield* messaging.serve(driverChannel(id), (briefing) => Effect.sync(() => brief(briefing)));
    const beat = Effect.map(ask({ _tag: "Submit", description }), (answer) => {
      if (answer._tag === "Report") brief({ lost: [], preempting: [], standing: answer.standing });
    });
    return { id, beat, nudge: messaging.publish(nudgeChannel(id), null) };
  });
}

export const serveAsDriver: ManagerPlugin["application"] = Effect.gen(function* () {
  const config = yield* Config;
  const { roster, contact: driver, hearNews } = yield* DriverLink;
  const settings = executorSettings(config);
  const targetFor = yield* executorTarget(settings);
  const executor = executorSize(settings);
  const maxFailures = config.get("executor.maxNumFailures");
  const plan = { driver, env: settings.env, executor, container: containerFor(executor, config), maxFailures };
  let target = targetFor(initialExecutors(config));
  let preferredHosts: Demand["preferredHosts"] = new Map();
  let standing: ApplicationStanding | undefined;

  const brief = (briefing: DriverBriefing): ExecutorDemand => {
    standing = briefing.standing ?? standing;
    hearNews(briefing.lost, standing?.waiting);
    for (const { id, containerId } of roster.executors())
      if (briefing.preempting.includes(containerId)) roster.drain(id);
    const hosts = [...preferredHosts].filter(([, tasks]) => tasks > 0);
    return { executors: target, hosts, connected: roster.executors().length, registered: roster.registered };
  };
  const attempt = yield* claimAttempt;
  const contact = yield* attempt ? hostMaster(attempt, plan, brief) : submitMaster(plan, brief);
  const hasStarted = (): boolean => target === 0 || (!!standing?.settled && roster.registered >= standing.executors);
  yield* beatAsDriver({ ...contact, hasStarted });

  return {
    defaultParallelism: Effect.sync(() => Math.max(2, Math.max(target, roster.executors().length) * executor.cores)),
    setDemand: (demand) =>
      Effect.suspend(() => {
        const before = target;
        target = targetFor(demand.targetExecutors);
        preferredHosts = demand.preferredHosts;
        return target === before ? Effect.void : contact.nudge;
      }),
  };
});
