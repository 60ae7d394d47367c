import { mkdirSync } from "node:fs";
import { join } from "node:path";
import {
  Application,
  ClusterError,
  type ClusterEvent,
  ClusterManager,
  Config,
  type FileError,
  type Transport,
} from "@hibana/core";
import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Queue from "effect/Queue";
import * as Scope from "effect/Scope";
import { type Executor, type ExecutorServices, makeExecutor } from "./executor.ts";
import { removeFolder, scratchFolder, sharedMemoryFolder } from "./scratch.ts";

export interface LocalOptions<Failure> {
  /** For each executor. */
  readonly cores: number;
  /** The default is the `local.executors` setting. */
  readonly executors?: number | undefined;
  readonly services: ExecutorServices<Failure>;
  readonly threadEntry?: URL | undefined;
}

/** The executors inside this process, for tests of fault tolerance. */
export class LocalExecutors extends Context.Tag("hibana/LocalExecutors")<
  LocalExecutors,
  {
    readonly ids: () => readonly string[];
    /** Ends an executor as a crash would, and starts another on its host. Only its off-heap blocks survive. */
    crash(executorId: string): Effect.Effect<void>;
  }
>() {}

interface Running extends Executor {
  readonly host: string;
  readonly scope: Scope.CloseableScope;
}

type Needs = Config | Transport | Application;

/** Starts executors in this process, each with its own scope and scratch folder. */
const makeStarter = Effect.fnUntraced(function* <Failure>(
  { cores, services, threadEntry }: LocalOptions<Failure>,
  memoryBytes: number,
) {
  const config = yield* Config;
  const applicationId = (yield* Application).id;
  const context = yield* Effect.context<Config | Transport>();
  const root = yield* scratchFolder(config.get("local.dir"));
  const offHeapRoot = yield* sharedMemoryFolder(root);
  const parent = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.parallel);
  return Effect.fnUntraced(function* (id: string, host: string) {
    const scope = yield* Scope.fork(parent, ExecutionStrategy.sequential);
    const localDir = join(root, `executor-${id}`);
    const offHeapDir = join(offHeapRoot, `off-heap-${host}`);
    mkdirSync(localDir, { mode: 0o700 });
    yield* Scope.addFinalizer(scope, removeFolder(localDir));
    const info = { id, host, cores, memoryBytes };
    const executor = yield* makeExecutor({ info, applicationId, localDir, offHeapDir, services, threadEntry }).pipe(
      Scope.extend(scope),
      Effect.provide(context),
    );
    return { ...executor, host, scope };
  });
});

/** Local mode: executors inside the driver's process. With more than one, each pretends to be on its own host. */
export function localClusterManagerLayer<Failure = never>(
  options: LocalOptions<Failure>,
): Layer.Layer<ClusterManager | LocalExecutors, Failure | FileError, Needs> {
  const build = Effect.gen(function* () {
    const config = yield* Config;
    const count = options.executors ?? config.get("local.executors");
    const hosts = count === 1 ? ["localhost"] : Array.from({ length: count }, (_, index) => `host-${index}`);
    // The default is a share for each of local.executors, which the option overrides.
    const share = "executor.memory" in config.written ? 1 : config.get("local.executors") / count;
    const start = yield* makeStarter(options, Math.floor(config.get("executor.memory") * share));
    const events = yield* Queue.unbounded<ClusterEvent>();
    const inTurn = (yield* Effect.makeSemaphore(1)).withPermits(1);
    const scope = yield* Effect.scope;
    const running = new Map<string, Running>();
    let nextId = 0;
    let target = count;

    const fill = Effect.gen(function* () {
      for (const host of hosts) {
        if (running.size >= target || [...running.values()].some((executor) => executor.host === host)) continue;
        const id = String(nextId++);
        const executor = yield* start(id, host);
        running.set(id, executor);
        yield* events.offer({ _tag: "ExecutorAdded", executor: executor.info });
      }
    });
    const refill = Effect.catchAllCause(fill, (failure) => {
      const cause = Cause.squash(failure);
      const error = new ClusterError({ message: `An executor could not start: ${cause}`, cause });
      return events.offer({ _tag: "Failed", error });
    });
    const end = Effect.fnUntraced(function* (executorId: string, crashed: boolean) {
      const executor = running.get(executorId);
      if (!executor) return;
      running.delete(executorId);
      if (crashed) yield* executor.halt;
      yield* Scope.close(executor.scope, Exit.void);
      const loss = { reason: crashed ? "it crashed" : "it was released", causedByApplication: crashed };
      yield* events.offer({ _tag: "ExecutorLost", executorId, ...loss, shuffleFilesSurvive: false });
    });
    const change = (step: Effect.Effect<unknown>): Effect.Effect<void> =>
      inTurn(Effect.uninterruptible(Effect.asVoid(Effect.zipRight(step, refill))));
    const changeLater = (step: Effect.Effect<unknown>): Effect.Effect<void> =>
      Effect.asVoid(Effect.forkIn(change(step), scope));

    yield* fill;
    return Context.make(ClusterManager, {
      events,
      defaultParallelism: Effect.succeed(options.cores * count),
      setDemand: ({ targetExecutors = count }) =>
        Effect.suspend(() => {
          const grew = targetExecutors > target;
          target = targetExecutors;
          return grew ? changeLater(Effect.void) : Effect.void;
        }),
      releaseExecutors: (ids) => changeLater(Effect.forEach(ids, (id) => end(id, false))),
    }).pipe(Context.add(LocalExecutors, { ids: () => [...running.keys()], crash: (id) => change(end(id, true)) }));
  });
  return Layer.scopedContext(build);
}
