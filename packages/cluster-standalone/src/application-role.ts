import {
  beatAsDriver,
  DriverLink,
  executorSettings,
  initialExecutors,
  introduction,
  type ManagerPlugin,
  masterAsker,
} from "@hibana/cluster";
import { Application, Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import { type Description, Master, type News } from "./protocol.ts";

export const serveAsApplication: ManagerPlugin["application"] = Effect.gen(function* () {
  const config = yield* Config;
  const { roster, pulse, contact, hearNews } = yield* DriverLink;
  const { id } = yield* Application;
  const ask = yield* masterAsker(Master);
  const description: Description = { id, ...(yield* introduction), driver: contact, ...executorSettings(config) };
  let targetExecutors = initialExecutors(config);
  let news: News = { _tag: "News", executors: 0, cores: 0, lost: [] };

  const beat = Effect.gen(function* () {
    const heard = news.lost.map((loss) => loss.containerId);
    const counts = { connected: roster.executors().length, registered: roster.registered };
    const answer = yield* ask({ _tag: "ApplicationBeat", description, targetExecutors, heard, ...counts });
    if (answer._tag !== "News") return;
    hearNews(answer.lost, answer.waiting);
    news = answer;
  });
  yield* beatAsDriver({ id, beat, hasStarted: () => roster.registered >= news.executors });

  return {
    defaultParallelism: Effect.sync(() => Math.max(2, news.cores || (description.maxCores ?? 0))),
    setDemand: (demand) =>
      Effect.sync(() => {
        if (demand.targetExecutors !== targetExecutors) pulse.wake();
        targetExecutors = demand.targetExecutors;
      }),
  };
});
