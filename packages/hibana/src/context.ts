import {
  CurrentLifecycle,
  Driver,
  type EngineServices,
  FileFormats,
  HibanaContext,
  type HibanaError,
  Lifecycle,
  NamedSources,
  Postgres,
  runToPromise,
  UsageError,
  withLogger,
} from "@hibana/core";
import { SetupModules } from "@hibana/core/driver/planner";
import { holdExecutorLocals } from "@hibana/task/shared/executor-local";
import { failureReport, Monitor } from "@hibana/ui";
import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Scope from "effect/Scope";
import { engineLayer } from "./engine.ts";
import { followProcess, watchProcess } from "./lifetime.ts";
import { clusterFor } from "./master.ts";
import { type ContextOptions, resolveOptions, runSetup } from "./options.ts";

/** What `contextFromLayer` needs. `FileFormats`, `Postgres`, `NamedSources` and `Monitor` are used if they are there. */
export type RequiredServices = Exclude<EngineServices, FileFormats | Postgres | NamedSources>;

const refuseFiles = (): Effect.Effect<never, UsageError> =>
  new UsageError({ message: "This engine has no files. Add fileFormatsLayer from hibana/io to its layers." });

const refusePostgres = (): Effect.Effect<never, UsageError> =>
  new UsageError({ message: "This engine has no PostgreSQL. Add postgresLayer from hibana/postgres to its layers." });

const leftOut = Context.make(FileFormats, {
  read: refuseFiles,
  list: refuseFiles,
  save: refuseFiles,
  checkpoint: refuseFiles,
  remove: refuseFiles,
}).pipe(Context.add(NamedSources, new Map()), Context.add(Postgres, { read: refusePostgres, save: refusePostgres }));

const start = Effect.fnUntraced(function* <Failure, Needs>(engine: Layer.Layer<RequiredServices, Failure, Needs>) {
  watchProcess();
  const lifecycle = new Lifecycle();
  const scope = yield* Scope.make();
  const close = Scope.close(scope, Exit.void);
  yield* Scope.addFinalizer(scope, Effect.promise(holdExecutorLocals()));
  const build = Effect.gen(function* () {
    const services = Context.merge(
      leftOut,
      yield* Effect.provideService(Layer.build(engine), CurrentLifecycle, lifecycle),
    );
    const uiUrl = Option.getOrUndefined(Context.getOption(services, Monitor))?.uiUrl;
    return { uiUrl, driver: yield* Effect.provide(Driver.make, services) };
  });
  const { driver, uiUrl } = yield* Effect.onError(Scope.extend(build, scope), (cause) => {
    const status = Cause.isInterruptedOnly(cause) ? "cancelled" : "failed";
    lifecycle.end({ status, reason: failureReport(Cause.squash(cause)) });
    return close;
  });
  let stopped: Promise<void> | undefined;
  const stop = (): Promise<void> => {
    release();
    stopped ??= runToPromise(close);
    return stopped;
  };
  const context = new HibanaContext(driver, stop, uiUrl);
  const release = followProcess(context, lifecycle);
  return context;
}, withLogger);

const FOREIGN_BYTES =
  "Hibana needs the runtime's own Uint8Array, which has been replaced, as jsdom does. " +
  "Put `// @vitest-environment node` at the top of this test file.";

const defaultEngine = Effect.fnUntraced(function* (options: ContextOptions) {
  if (!(Buffer.prototype instanceof Uint8Array)) return yield* new UsageError({ message: FOREIGN_BYTES });
  const { settings, plugins } = yield* resolveOptions(options);
  const setup = Layer.succeed(SetupModules, yield* runSetup(options));
  return Layer.provide(engineLayer(yield* clusterFor(settings, plugins), plugins), setup);
}, Layer.unwrapEffect);

/**
 * Starts an application. With no options it runs on this machine's threads.
 * @example await using sc = await createContext();
 */
export function createContext(options: ContextOptions = {}): Promise<HibanaContext> {
  return runToPromise(start(defaultEngine(options)));
}

/**
 * `createContext` as an Effect. The context stops when the scope closes.
 * @example const sc = yield* makeContext({ master: "local[2]" });
 */
export function makeContext(options: ContextOptions = {}): Effect.Effect<HibanaContext, HibanaError, Scope.Scope> {
  return contextFromLayer(defaultEngine(options));
}

/**
 * A context on an engine of your own making. It stops when the scope closes.
 * @example const sc = yield* contextFromLayer(schedulerLayer.pipe(Layer.provideMerge(theRest)));
 */
export function contextFromLayer<Failure, Needs>(
  engine: Layer.Layer<RequiredServices, Failure, Needs>,
): Effect.Effect<HibanaContext, Failure, Needs | Scope.Scope> {
  // Starting has races and timeouts, which could never end where nothing may be interrupted.
  return Effect.acquireRelease(Effect.interruptible(start(engine)), (context) => Effect.promise(context.stop));
}
