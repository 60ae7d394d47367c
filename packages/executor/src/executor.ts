import {
  BlockManager,
  type Config,
  DRIVER,
  ExecutorEnv,
  type ExecutorInfo,
  Forget,
  GetObject,
  KillTasks,
  LaunchTasks,
  MemoryManager,
  RecallTasks,
  ShuffleManager,
  type TaskCaller,
  TasksEnded,
  Transport,
} from "@hibana/core";
import { AskDriver, endpoint, FetchObject } from "@hibana/task";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Runtime from "effect/Runtime";
import type * as Scope from "effect/Scope";
import { type Handler, register } from "./handlers.ts";
import { ObjectCache } from "./object-cache.ts";
import { ThreadPool } from "./thread-pool.ts";

/** The plugins on an executor's main thread. They are built afresh for each executor. */
export type ExecutorServices<Failure = never> = Layer.Layer<
  MemoryManager | BlockManager | ShuffleManager,
  Failure,
  ExecutorEnv | Transport | Config
>;

export interface ExecutorOptions<Failure> extends Omit<Context.Tag.Service<ExecutorEnv>, "serveThreads"> {
  readonly services: ExecutorServices<Failure>;
  /** A module that calls `serveExecutor`, for threads that should not use the standard task runner. */
  readonly threadEntry?: URL | undefined;
  /** Deno cannot stop a busy thread. This is called when one is left running, which only the end of the process cures. */
  readonly onRunaway?: (() => void) | undefined;
}

export interface Executor {
  readonly info: ExecutorInfo;
  resize(cores: number): void;
  /** Stops the threads at once: no disposer runs, and no task is reported. */
  readonly halt: Effect.Effect<void>;
}

/** Runs an executor, which answers on the transport at its id, until the scope closes. */
export function makeExecutor<Failure>(
  options: ExecutorOptions<Failure>,
): Effect.Effect<Executor, Failure, Transport | Config | Scope.Scope> {
  return Effect.gen(function* () {
    const { info, applicationId, localDir, offHeapDir } = options;
    const transport = yield* Transport;
    const runtime = yield* Effect.interruptible(Effect.runtime<never>());
    // Handlers need no services, and each scope that one opens would copy them all.
    const fork = Runtime.runFork(Runtime.updateContext(runtime, () => Context.empty()));
    const handlers = new Map<string, Handler<TaskCaller>>();
    const objects = new ObjectCache((key) => fork(transport.call(DRIVER, GetObject, key)));
    const pool = new ThreadPool({
      cores: info.cores,
      threadEntry: options.threadEntry,
      handlers,
      fork,
      planAtHand: (key) => objects.planAtHand(key),
      onRunaway: options.onRunaway,
      onReports: (reports) => fork(transport.send(DRIVER, TasksEnded, { executorId: info.id, reports })),
    });
    const halt = Effect.promise(() => pool.stop(false));
    yield* Effect.addFinalizer(() => halt);

    const serveThreads: Context.Tag.Service<ExecutorEnv>["serveThreads"] = (name, handler) =>
      register(handlers, name, handler);
    const services = yield* Layer.build(Layer.fresh(options.services)).pipe(
      Effect.provideService(ExecutorEnv, { info, applicationId, localDir, offHeapDir, serveThreads }),
    );
    const shuffle = Context.get(services, ShuffleManager);
    const memory = Context.get(services, MemoryManager).threadPart;
    const blocks = Context.get(services, BlockManager).threadPart;
    pool.open({ executorId: info.id, localDir, parts: { memory, blocks, shuffle: shuffle.threadPart } });

    yield* serveThreads(FetchObject, ({ key, keepOnExecutor }) => objects.get(key, keepOnExecutor));
    yield* serveThreads(AskDriver, (ask) =>
      transport.call(DRIVER, endpoint<unknown, unknown>(ask.endpoint), ask.request),
    );
    // Threads stop before the services that they use.
    yield* Effect.addFinalizer(() => Effect.promise(() => pool.stop(true)));

    yield* transport.serve(info.id, LaunchTasks, (launches) => Effect.sync(() => pool.launch(launches)));
    yield* transport.serve(info.id, KillTasks, (taskIds) => Effect.sync(() => pool.kill(taskIds)));
    yield* transport.serve(info.id, RecallTasks, (taskIds) => Effect.sync(() => pool.recall(taskIds)));
    yield* transport.serve(info.id, Forget, ({ shuffleIds, objectKeys }) => {
      objects.forget(objectKeys);
      if (objectKeys.length > 0) pool.forget(objectKeys);
      return Effect.forEach(shuffleIds, (shuffleId) => shuffle.removeShuffle(shuffleId), { discard: true });
    });
    return { info, resize: (cores) => pool.resize(cores), halt };
  });
}
