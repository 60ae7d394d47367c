import { resolve } from "node:path";
import { isatty } from "node:tty";
import { Application, Config, type ConfigError, EventBus, type Listener, type Settings } from "@hibana/core";
import * as Console from "effect/Console";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Runtime from "effect/Runtime";
import type * as Scope from "effect/Scope";
import type { HistoryOptions } from "./history/inbox.ts";
import { Recorder } from "./history/recorder.ts";
import { Tracker } from "./model/tracker.ts";

/** Watches one application: its progress bars, its history and its web UI. */
export class Monitor extends Context.Tag("hibana/Monitor")<Monitor, { readonly uiUrl: string | undefined }>() {}

export function historyOptions(settings: Settings, defaultDir?: string): HistoryOptions {
  return {
    dir: resolve("eventLog.dir" in settings.written || !defaultDir ? settings.get("eventLog.dir") : defaultDir),
    maxRuns: settings.get("history.fs.cleaner.maxNum"),
    maxAgeMs: settings.get("history.fs.cleaner.maxAge"),
    maxBytes: settings.get("history.store.maxDiskUsage"),
  };
}

function listen(listener: Listener): Effect.Effect<void, never, EventBus | Scope.Scope> {
  return Effect.flatMap(EventBus, (bus) => {
    const unsubscribe = bus.subscribe(listener);
    return Effect.addFinalizer(() => Effect.sync(unsubscribe));
  });
}

const record = Effect.fnUntraced(function* (tracker: Tracker, settings: Settings, defaultDir?: string) {
  const run = Runtime.runFork(yield* Effect.runtime<never>());
  const options = historyOptions(settings, defaultDir);
  // A read-only home is normal in a container, so only those who asked for a history hear that it failed.
  const wasAskedFor = "eventLog.dir" in settings.written || "eventLog.enabled" in settings.written;
  const recorder = new Recorder(tracker, options, (reason) => {
    if (wasAskedFor)
      run(Effect.logWarning(`the history in ${options.dir} cannot be written, and jobs go on: ${reason}`));
  });
  yield* Effect.acquireRelease(
    Effect.promise(() => recorder.start()),
    () => Effect.sync(() => recorder.finish()),
  );
});

const showProgress = Effect.fnUntraced(function* (tracker: Tracker) {
  const { Progress } = yield* Effect.promise(() => import("./terminal/progress.ts"));
  const progress = new Progress(tracker, yield* Effect.clock);
  yield* listen(progress.hear);
  yield* Effect.addFinalizer(() => Effect.sync(() => progress.stop()));
});

function serveLive(tracker: Tracker): Effect.Effect<string, ConfigError, Config | Scope.Scope> {
  const { app } = tracker.run;
  const open = async (id: string) => (id === app.id ? tracker.settle(Date.now()) : undefined);
  return Effect.flatMap(
    Effect.promise(() => import("./web/index.ts")),
    ({ serve, runsSite }) =>
      serve(runsSite({ list: async () => [tracker.settle(Date.now()).app], open }, app.id), "ui.port"),
  );
}

/** It must be built before the scheduler, so as to hear of the first executors. Each part loads only if it is on. */
export function monitorLayer(defaultDir?: string): Layer.Layer<Monitor, ConfigError, Config | Application | EventBus> {
  return Layer.scoped(
    Monitor,
    Effect.gen(function* () {
      const settings = yield* Config;
      const [isRecorded, isServed] = [settings.get("eventLog.enabled"), settings.get("ui.enabled")];
      const isDrawn = settings.get("ui.showConsoleProgress") && isatty(2) && process.env.TERM !== "dumb";
      if (!isRecorded && !isServed && !isDrawn) return { uiUrl: undefined };
      const tracker = new Tracker(yield* Application, settings, Date.now());
      yield* listen(tracker.hear);
      const uiUrl = isServed ? yield* serveLive(tracker) : undefined;
      // A token that was made up is known to nobody else.
      const hasNewToken = uiUrl?.includes("?token=") && !settings.get("ui.token");
      if (uiUrl && (isatty(2) || hasNewToken)) yield* Console.error(`The web UI is at ${uiUrl}`);
      if (isRecorded) yield* record(tracker, settings, defaultDir);
      else tracker.stopRecording();
      if (isDrawn) yield* showProgress(tracker);
      return { uiUrl };
    }),
  );
}
