import { Config, ExecutorEnv, MemoryManager, StorageError, type TaskCaller, TaskLeases } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { wholePages } from "./addresses.ts";
import type { Allocation } from "./allocation.ts";
import { Arena } from "./arena.ts";
import { limitsFor } from "./budget.ts";
import { AcquireMemory, EndLease, GetSlab, LeasePages, type MemoryOptions, ReleaseMemory } from "./protocol.ts";
import { canReturnPages } from "./slabs.ts";

const MAX_STEP_BYTES = 8 * 1024 * 1024;

const serveExecution = Effect.fnUntraced(function* (arena: Arena) {
  const { budget } = arena;
  const accounts = new TaskLeases<void>();
  const openAccount = (caller: TaskCaller): Effect.Effect<void> =>
    accounts.open(
      caller,
      0,
      Effect.acquireRelease(
        Effect.sync(() => budget.startTask(caller.launch.taskId)),
        () => Effect.sync(() => budget.endTask(caller.launch.taskId)),
      ),
    );
  const env = yield* ExecutorEnv;
  yield* env.serveThreads(AcquireMemory, (bytes, caller) => {
    const { taskId } = caller.launch;
    const admitted = arena.admit(
      () => budget.planExecution(taskId, bytes),
      () => {
        budget.charge(taskId, bytes);
        return true;
      },
    );
    return Effect.zipRight(openAccount(caller), Effect.map(admitted, Boolean));
  });
  yield* env.serveThreads(ReleaseMemory, (bytes, caller) =>
    Effect.sync(() => budget.charge(caller.launch.taskId, -bytes)),
  );
});

export const memoryManagerLayer: Layer.Layer<MemoryManager, never, ExecutorEnv | Config> = Layer.scoped(
  MemoryManager,
  Effect.gen(function* () {
    const env = yield* ExecutorEnv;
    const { memoryBytes, cores } = env.info;
    const storageFraction = (yield* Config).get("memory.storageFraction");
    const arena = new Arena(limitsFor(memoryBytes, storageFraction, cores, canReturnPages()));
    const leases = new TaskLeases<Allocation>();

    yield* Effect.addFinalizer(() => Effect.sync(() => arena.pool.close()));
    yield* serveExecution(arena);
    yield* env.serveThreads(GetSlab, (index) => Effect.succeed(arena.pool.slabs[index]));
    yield* env.serveThreads(EndLease, (leaseId, caller) => leases.close(caller, leaseId));
    yield* env.serveThreads(LeasePages, ({ leaseId, tenant, bytes }, caller) =>
      leases.open(caller, leaseId, arena.open(tenant)).pipe(
        Effect.flatMap((allocation) => arena.addPages(allocation, bytes)),
        Effect.map((spans) => spans ?? null),
      ),
    );

    const options: MemoryOptions = { stepBytes: Math.min(MAX_STEP_BYTES, wholePages(memoryBytes / 128)) };
    return {
      threadPart: { module: "@hibana/storage/thread", export: "memoryClient", options },
      usage: () => arena.usage(),
      allocate: (tenant, length) => arena.allocate(tenant, length),
      adopt: Effect.fnUntraced(function* (caller, { leaseId, length }) {
        const allocation = leases.get(caller, leaseId);
        if (!allocation)
          return yield* new StorageError({ message: "The task's pages were reclaimed, as it has ended." });
        allocation.truncate(length);
        yield* Effect.acquireRelease(
          Effect.sync(() => allocation.pin()),
          (unpin) => Effect.sync(unpin),
        );
        yield* leases.close(caller, leaseId);
        return allocation;
      }),
    };
  }),
);
