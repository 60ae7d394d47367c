// A cluster manager. It starts an executor in this process, on a pretended host, whenever tasks are waiting, up to a limit.
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Queue from "effect/Queue";
import * as Scope from "effect/Scope";
import { type ClusterLayer, executorServices } from "hibana";
import { Application, type ClusterEvent, ClusterManager, type Config, type Transport } from "hibana/core";
import { inProcessTransportLayer, makeExecutor, scratchFolder } from "hibana/executor";

export function onDemandCluster(maxExecutors: number): ClusterLayer {
  const manager = Effect.gen(function* () {
    const applicationId = (yield* Application).id;
    const context = yield* Effect.context<Config | Transport>();
    const root = yield* scratchFolder(tmpdir());
    const parent = yield* Effect.scope;
    const events = yield* Queue.unbounded<ClusterEvent>();
    const inTurn = (yield* Effect.makeSemaphore(1)).withPermits(1);
    const running = new Map<string, Scope.CloseableScope>();
    let nextId = 0;
    let wanted = 0;

    const startOne = Effect.gen(function* () {
      const id = String(nextId++);
      const info = { id, host: `host-${id}`, cores: 1, memoryBytes: 256 * 2 ** 20 };
      const folders = { localDir: mkdtempSync(join(root, "executor-")), offHeapDir: join(root, info.host) };
      const scope = yield* Scope.fork(parent, ExecutionStrategy.sequential);
      yield* Scope.extend(makeExecutor({ info, applicationId, ...folders, services: executorServices }), scope);
      running.set(id, scope);
      yield* events.offer({ _tag: "ExecutorAdded", executor: info });
    }).pipe(Effect.provide(context));
    const fill = Effect.gen(function* () {
      while (running.size < wanted) yield* startOne;
    });
    const release = Effect.fnUntraced(function* (executorId: string) {
      const scope = running.get(executorId);
      if (!scope) return;
      running.delete(executorId);
      yield* Scope.close(scope, Exit.void);
      const loss = { reason: "it was released", causedByApplication: false, shuffleFilesSurvive: false };
      yield* events.offer({ _tag: "ExecutorLost", executorId, ...loss });
    });
    // The scheduler must not wait for an executor to start or stop.
    const later = (change: Effect.Effect<unknown>): Effect.Effect<void> =>
      Effect.asVoid(Effect.forkIn(inTurn(Effect.zipRight(change, fill)), parent));

    return ClusterManager.of({
      events,
      defaultParallelism: Effect.succeed(maxExecutors),
      setDemand: ({ pendingTasks, targetExecutors }) =>
        Effect.suspend(() => {
          wanted = Math.min(maxExecutors, targetExecutors ?? pendingTasks);
          return running.size < wanted ? later(Effect.void) : Effect.void;
        }),
      releaseExecutors: (ids) => later(Effect.forEach(ids, release)),
    });
  });
  return Layer.provideMerge(Layer.scoped(ClusterManager, manager), inProcessTransportLayer);
}
