import {
  type About,
  type ContainerSpec,
  keepBeating,
  Messaging,
  masterAsker,
  type NoAnswer,
  Pulse,
} from "@hibana/cluster";
import { ClusterError, type Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import { type Attempt, ContainerBook } from "./container-book.ts";
import {
  type DriverBriefing,
  driverChannel,
  type ExecutorDemand,
  type ExecutorPlan,
  type Grant,
  Manager,
  nudgeChannel,
  startChannel,
} from "./protocol.ts";

/** One heartbeat of an application master: it briefs the driver, calls the resource manager, and starts what it got. */
export function masterBeat(
  attempt: Attempt,
  plan: ExecutorPlan,
  brief: (briefing: DriverBriefing) => Effect.Effect<ExecutorDemand | undefined>,
  pulse: Pulse,
  about?: About,
): Effect.Effect<Effect.Effect<void, NoAnswer | ClusterError>, never, Messaging> {
  return Effect.gen(function* () {
    const messaging = yield* Messaging;
    const ask = yield* masterAsker(Manager);
    const book = new ContainerBook(attempt, plan);
    const { driver, env, executor } = plan;

    const start = ({ id, nodeId }: Grant): Effect.Effect<void> => {
      const spec: ContainerSpec = {
        id,
        ownerId: driver.applicationId,
        ...executor,
        env,
        launch: { _tag: "Executor", driver },
      };
      return messaging.request(startChannel(nodeId), spec).pipe(
        Effect.orElseSucceed(() => false),
        Effect.andThen((started) => (started ? undefined : book.giveBack(id))),
      );
    };

    return Effect.gen(function* () {
      const briefing = book.briefing();
      const call = book.call(yield* brief(briefing));
      if (book.failure) return yield* new ClusterError({ message: book.failure });
      const answer = yield* ask({ ...call, about });
      if (answer._tag !== "Allocation") return;
      yield* Effect.forEach(book.hear(answer), start, { concurrency: 64, discard: true });
      const hasNews = answer.granted.length + answer.completed.length > 0;
      if (hasNews || JSON.stringify(briefing) !== JSON.stringify(book.briefing())) pulse.wake();
    });
  });
}

/** The application master of a driver that runs outside the cluster. It is killed when the application ends. */
export function runApplicationMaster(
  spec: ContainerSpec,
  program: unknown,
): Effect.Effect<unknown, ClusterError, Messaging | Config> {
  return Effect.gen(function* () {
    const messaging = yield* Messaging;
    const attempt = { applicationId: spec.ownerId, attemptId: spec.id };
    const pulse = new Pulse();
    const brief = (briefing: DriverBriefing): Effect.Effect<ExecutorDemand | undefined> =>
      Effect.orElseSucceed(messaging.request(driverChannel(spec.ownerId), briefing), () => undefined);
    const beat = yield* masterBeat(attempt, program as ExecutorPlan, brief, pulse);
    yield* Effect.logInfo(`The application master of ${spec.ownerId} is running.`);
    // The driver wakes it by a name that is the same for every attempt.
    yield* messaging.serve(nudgeChannel(spec.ownerId), () => Effect.as(Effect.sync(pulse.wake), null));
    return yield* keepBeating(spec.id, pulse, beat).pipe(
      Effect.tapError(({ message }) =>
        Effect.ignore(messaging.request(Manager, { _tag: "Unregister", ...attempt, failure: message })),
      ),
    );
  }).pipe(Effect.scoped);
}
