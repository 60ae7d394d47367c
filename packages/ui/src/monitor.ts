import { resolve } from "node:path";
import { isatty } from "node:tty";
import { Application, Config, type ConfigError, EventBus, lifecycle, type Settings } from "@hibana/core";
import * as Clock from "effect/Clock";
import * as Console from "effect/Console";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { HistoryOptions } from "./history/inbox.ts";
import { record } from "./history/recorder.ts";
import type { Run } from "./model/run.ts";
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

const serveLive = Effect.fnUntraced(function* (tracker: Tracker) {
  const { serve, runsSite } = yield* Effect.promise(() => import("./web/index.ts"));
  const [clock, { app }] = [yield* Effect.clock, tracker.run];
  const settled = (): Run => tracker.settle(clock.unsafeCurrentTimeMillis());
  const open = async (id: string) => (id === app.id ? settled() : undefined);
  const url = yield* serve(runsSite({ list: async () => [settled().app], open }, app.id), "ui.port");
  // A token that was made up is known to nobody else.
  const hasNewToken = url.includes("?token=") && !(yield* Config).get("ui.token");
  if (isatty(2) || hasNewToken) yield* Console.error(`The web UI is at ${url}`);
  return url;
});

const makeMonitor = Effect.fnUntraced(function* (defaultDir?: string) {
  const settings = yield* Config;
  const [isRecorded, isServed] = [settings.get("eventLog.enabled"), settings.get("ui.enabled")];
  const isDrawn = settings.get("ui.showConsoleProgress") && isatty(2) && process.env.TERM !== "dumb";
  if (!isRecorded && !isServed && !isDrawn) return { uiUrl: undefined };
  const tracker = new Tracker(yield* Application, settings, yield* Clock.currentTimeMillis);
  const unsubscribe = (yield* EventBus).subscribe(tracker.hear);
  yield* Effect.addFinalizer(() => Effect.sync(unsubscribe));
  const uiUrl = isServed ? yield* serveLive(tracker) : undefined;
  const options = historyOptions(settings, defaultDir);
  // A read-only home is normal in a container, so only those who asked for a history hear that it failed.
  const wasAskedFor = "eventLog.dir" in settings.written || "eventLog.enabled" in settings.written;
  const warn = (reason: string): Effect.Effect<void> =>
    wasAskedFor
      ? Effect.logWarning(`the history in ${options.dir} cannot be written, and jobs go on: ${reason}`)
      : Effect.void;
  if (isRecorded) yield* record(tracker, options, warn);
  else tracker.stopRecording();
  // A token that the user chose is a secret, and may open other doors.
  const sharedUrl = settings.get("ui.token") ? uiUrl?.replace(/\?.*/, "") : uiUrl;
  (yield* lifecycle).pages = { uiUrl: sharedUrl, history: isRecorded ? options : undefined };
  if (isDrawn) yield* (yield* Effect.promise(() => import("./terminal/progress.ts"))).showProgress(tracker);
  return { uiUrl };
});

/** It must be built before the scheduler, so as to hear of the first executors. Each part loads only if it is on. */
export function monitorLayer(defaultDir?: string): Layer.Layer<Monitor, ConfigError, Config | Application | EventBus> {
  return Layer.scoped(Monitor, makeMonitor(defaultDir));
}
