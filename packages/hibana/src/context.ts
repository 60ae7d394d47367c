import { Driver, HibanaContext, type HibanaError, runToPromise } from "@hibana/core";
import { Monitor, reportUncaughtFailures } from "@hibana/ui";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Scope from "effect/Scope";
import { engineLayer } from "./engine.ts";
import { followProcess } from "./lifetime.ts";
import { type ContextOptions, resolveOptions } from "./options.ts";

function start(options: ContextOptions): Effect.Effect<HibanaContext, HibanaError> {
  return Effect.gen(function* () {
    reportUncaughtFailures();
    const { settings, plugins } = yield* resolveOptions(options);
    const scope = yield* Scope.make();
    const close = Scope.close(scope, Exit.void);
    const [driver, { uiUrl }] = yield* Layer.build(engineLayer(settings, plugins)).pipe(
      Effect.flatMap((services) => Effect.provide(Effect.all([Driver.make, Monitor]), services)),
      Scope.extend(scope),
      Effect.onError(() => close),
    );
    let stopped: Promise<void> | undefined;
    const stop = (): Promise<void> => {
      release();
      stopped ??= runToPromise(close);
      return stopped;
    };
    const context = new HibanaContext(driver, stop, uiUrl);
    const release = followProcess(context);
    return context;
  });
}

/**
 * Starts an application. With no options it runs on this machine's threads.
 * @example await using sc = await createContext();
 */
export function createContext(options: ContextOptions = {}): Promise<HibanaContext> {
  return runToPromise(start(options));
}

/**
 * `createContext` as an Effect. The context stops when the scope closes.
 * @example const sc = yield* makeContext({ master: "local[2]" });
 */
export function makeContext(options: ContextOptions = {}): Effect.Effect<HibanaContext, HibanaError, Scope.Scope> {
  return Effect.acquireRelease(start(options), (context) => Effect.promise(context.stop));
}
