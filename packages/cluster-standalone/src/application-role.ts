import { type Allocator, DriverLink, initialExecutors, keepBeating, Messaging, patiently } from "@hibana/cluster";
import { Application, ClusterError, Config, type Settings } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import { type Description, Master, type News } from "./protocol.ts";

const DEFAULT_EXECUTOR_MEMORY_BYTES = 2 ** 30;
/** The first job spreads better if it waits for the executors that are already on their way. */
const FIRST_EXECUTORS_WAIT = Schedule.spaced(5).pipe(Schedule.upTo(5000));

type Needs = DriverLink | Messaging | Config | Application | Scope.Scope;

function describe(config: Settings, { id, name }: Application["Type"], link: DriverLink["Type"]): Description {
  return {
    id,
    name,
    driver: link.contact,
    env: config.family("executorEnv.*"),
    maxCores: config.get("cores.max"),
    maxExecutors: config.get("dynamicAllocation.enabled") ? undefined : config.get("executor.instances"),
    executorCores: config.get("executor.cores"),
    executorMemoryBytes: config.get("executor.memory") ?? DEFAULT_EXECUTOR_MEMORY_BYTES,
  };
}

export const serveAsApplication: Effect.Effect<Allocator, ClusterError, Needs> = Effect.gen(function* () {
  const config = yield* Config;
  const messaging = yield* Messaging;
  const link = yield* DriverLink;
  const { roster, events, pulse } = link;
  const description = describe(config, yield* Application, link);
  let targetExecutors = initialExecutors(config);
  let term = 0;
  let news: News = { _tag: "News", executors: 0, cores: 0, lost: [] };

  const beat = Effect.gen(function* () {
    const heard = news.lost.map((loss) => loss.containerId);
    const counts = { connected: roster.executors().length, registered: roster.registered };
    const reply = yield* messaging.request(Master, {
      _tag: "ApplicationBeat",
      description,
      targetExecutors,
      heard,
      ...counts,
    });
    if (reply.term < term) return;
    term = reply.term;
    const { answer } = reply;
    if (answer._tag === "Refused") return yield* new ClusterError({ message: answer.reason });
    if (answer._tag !== "News") return;
    for (const { containerId, reason } of answer.lost) roster.abandon(containerId, reason);
    if (answer.waiting && answer.waiting !== news.waiting)
      yield* events.offer({ _tag: "Waiting", reason: answer.waiting });
    news = answer;
  });

  yield* patiently(beat);
  yield* Effect.addFinalizer(() =>
    Effect.ignore(
      Effect.zipRight(
        link.stopExecutors,
        messaging.request(Master, { _tag: "ApplicationFinished", id: description.id }),
      ),
    ),
  );
  const beating = yield* keepBeating(description.id, pulse, beat).pipe(
    Effect.catchAll((error) => events.offer({ _tag: "Failed", error })),
    Effect.interruptible,
    Effect.forkScoped,
  );
  const hasStarted = (): boolean => roster.registered >= news.executors || beating.unsafePoll() !== null;
  yield* Effect.repeat(Effect.void, { schedule: FIRST_EXECUTORS_WAIT, until: hasStarted });

  return {
    defaultParallelism: Effect.sync(() => Math.max(2, news.cores || (description.maxCores ?? 0))),
    setDemand: (demand) =>
      Effect.sync(() => {
        if (demand.targetExecutors !== targetExecutors) pulse.wake();
        targetExecutors = demand.targetExecutors;
      }),
  };
});
