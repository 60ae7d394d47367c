import {
  beatAsDriver,
  coresOf,
  DriverLink,
  type DriverServices,
  executorSettings,
  initialExecutors,
  introduction,
  type ManagerPlugin,
  masterAsker,
  whyOverCap,
} from "@hibana/cluster";
import { Application, ClusterError, Config, ConfigError, steadyMillis } from "@hibana/core";
import * as Effect from "effect/Effect";
import { CoarseFramework } from "./coarse.ts";
import { FineFramework } from "./fine.ts";
import type { Framework } from "./framework.ts";
import { Master } from "./protocol.ts";

const makeFramework: Effect.Effect<Framework, ConfigError, DriverServices> = Effect.gen(function* () {
  const config = yield* Config;
  const { id } = yield* Application;
  const { roster, contact: driver } = yield* DriverLink;
  const settings = executorSettings(config);
  const { env, maxCores = Infinity, executorCores, executorMemoryBytes } = settings;
  const coarse = config.get("mesos.coarse");
  const standingCores = config.get("mesos.mesosExecutor.cores");
  const least = { cores: (coarse ? executorCores : standingCores) || 1, memoryBytes: executorMemoryBytes };
  const overCap = whyOverCap(least.cores, maxCores, coarse ? undefined : "mesos.mesosExecutor.cores");
  if (overCap) return yield* new ConfigError({ message: overCap });
  const info = { id, ...(yield* introduction), role: config.get("mesos.role"), driver, env, least, yields: !coarse };
  const refuseMs = Math.max(1, config.get("mesos.rejectOfferDuration"));
  const options = { ...settings, info, maxCores, refuseMs, initialExecutors: initialExecutors(config) };
  if (coarse) return new CoarseFramework(options, executorCores);
  return new FineFramework(options, standingCores, (...change) => roster.resize(...change));
});

export const serveAsFramework: ManagerPlugin["application"] = Effect.gen(function* () {
  const config = yield* Config;
  const { id } = yield* Application;
  const { roster, pulse, hearNews } = yield* DriverLink;
  const ask = yield* masterAsker(Master);
  const framework = yield* makeFramework;
  const clock = yield* Effect.clock;
  let clusterCores = 0;
  let isReviewDue = false;

  const review = (): void => framework.review(roster.executors(), steadyMillis(clock));
  /** Waits until the scheduler has finished its round, and calls the master only if there is something to say. */
  const reviewSoon = (): void => {
    if (isReviewDue) return;
    isReviewDue = true;
    setImmediate(() => {
      isReviewDue = false;
      review();
      if (framework.hasNews) pulse.wake();
    });
  };

  const teardown = Effect.suspend(() => ask({ _tag: "SignOff", id, failure: framework.failure }));
  const beat = Effect.gen(function* () {
    review();
    const answer = yield* ask(framework.nextCall());
    if (answer._tag !== "Events") return;
    hearNews(framework.hear(answer), framework.whyWaiting(answer));
    if (framework.failure)
      return yield* Effect.zipRight(Effect.ignore(teardown), new ClusterError({ message: framework.failure }));
    clusterCores = answer.clusterCores;
    reviewSoon();
  });
  const hasStarted = (): boolean => framework.isAnswered && roster.registered >= framework.tasks.size;
  yield* beatAsDriver({ id, beat, hasStarted });

  const held = (): number => (framework instanceof CoarseFramework ? coresOf(framework.tasks) : 0);
  return {
    defaultParallelism: Effect.sync(() =>
      Math.max(2, held() || Math.min(clusterCores, config.get("cores.max") ?? Infinity)),
    ),
    setDemand: (demand) =>
      Effect.sync(() => {
        framework.setDemand(demand);
        reviewSoon();
      }),
  };
});
