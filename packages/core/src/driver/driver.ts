import * as Clock from "effect/Clock";
import type * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as FiberId from "effect/FiberId";
import * as FiberRef from "effect/FiberRef";
import * as FiberSet from "effect/FiberSet";
import * as Runtime from "effect/Runtime";
import type * as Scope from "effect/Scope";
import { Config, type Settings } from "../config/config.ts";
import { describeError } from "../describe-error.ts";
import { type HibanaError, JobCancelledError, UsageError } from "../errors.ts";
import { EventBus, type EventError } from "../events.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { Forget, type Garbage } from "../protocol.ts";
import { Application } from "../services/application.ts";
import { ClusterManager } from "../services/cluster-manager.ts";
import { FileFormats } from "../services/files.ts";
import { Postgres } from "../services/postgres.ts";
import { DagScheduler, MapOutputTracker, TaskScheduler } from "../services/scheduling.ts";
import { NamedSources } from "../services/sources.ts";
import { BlockManagerMaster } from "../services/storage.ts";
import { Transport } from "../services/transport.ts";
import type { Accumulator } from "../shared/accumulator.ts";
import { servePermits } from "../shared/permit-desk.ts";
import { Cleaner } from "./cleaner.ts";
import { fiberScope } from "./job-scope.ts";
import type { Origin } from "./origin.ts";
import { serveOutput } from "./output.ts";
import { SharedObjects } from "./shared-objects.ts";

const tags = {
  application: Application,
  blocks: BlockManagerMaster,
  cluster: ClusterManager,
  dag: DagScheduler,
  events: EventBus,
  files: FileFormats,
  objects: SharedObjects,
  outputs: MapOutputTracker,
  postgres: Postgres,
  settings: Config,
  sources: NamedSources,
  tasks: TaskScheduler,
  transport: Transport,
};

type Tags = typeof tags;
type Services = { readonly [Name in keyof Tags]: Context.Tag.Service<Tags[Name]> };

/** What an engine must provide to run datasets. */
export type EngineServices = Context.Tag.Identifier<Tags[keyof Tags]>;

/** The state that one context's datasets, actions and shared variables have in common. */
export class Driver {
  readonly services: Services;
  readonly settings: Settings;
  readonly cleaner: Cleaner;
  readonly accumulators: Map<number, WeakRef<Accumulator<unknown>>> = new Map();
  /** Datasets whose `checkpoint()` no job has reached yet. */
  readonly pendingCheckpoints: Set<WeakRef<Dataset>> = new Set();
  checkpointDir: string | undefined;
  /** The error of the latest action to end, if it had one. */
  lastFailure: EventError | undefined;
  /** A signal is ending the process. The program must not run on with errors that only the tidying up has caused. */
  isHalted = false;
  /** Starts work that nothing waits for, except the next job and `stop`. */
  readonly inBackground: (work: Effect.Effect<void>) => void;
  readonly backgroundDone: Effect.Effect<void>;
  /** The running actions, each with its group. */
  private readonly running = new Map<Deferred.Deferred<never, HibanaError>, string | undefined>();
  private readonly counters = { dataset: 0, shuffle: 0, variable: 0 };
  private isStopped = false;

  private constructor(services: Services, fibers: FiberSet.FiberSet<void, never>, runtime: Runtime.Runtime<never>) {
    this.services = services;
    this.settings = services.settings;
    this.inBackground = (work) => void (this.isStopped || FiberSet.unsafeAdd(fibers, Runtime.runFork(runtime, work)));
    this.backgroundDone = FiberSet.awaitEmpty(fibers);
    this.cleaner = new Cleaner(this.inBackground);
  }

  static readonly make: Effect.Effect<Driver, never, EngineServices | Scope.Scope> = Effect.gen(function* () {
    yield* serveOutput;
    yield* servePermits;
    const driver = new Driver(
      yield* Effect.all(tags),
      yield* FiberSet.make<void, never>(),
      yield* Effect.runtime<never>(),
    );
    yield* Effect.addFinalizer(() =>
      Effect.suspend(() => {
        driver.isStopped = true;
        driver.cancel("the context was stopped");
        return driver.backgroundDone;
      }),
    );
    return driver;
  });

  nextId(kind: keyof Driver["counters"]): number {
    return this.counters[kind]++;
  }

  get defaultParallelism(): Effect.Effect<number> {
    const configured = this.settings.get("default.parallelism");
    return configured === undefined ? this.services.cluster.defaultParallelism : Effect.succeed(configured);
  }

  /** Runs an action, which may be several jobs and the work between them, until it is cancelled. */
  cancellable<Value>(action: Effect.Effect<Value, HibanaError>): Effect.Effect<Value, HibanaError> {
    return Effect.flatMap(FiberRef.get(fiberScope), ({ group }) => {
      if (this.isStopped) {
        return new UsageError({ message: "The context has been stopped. Create another with createContext()." });
      }
      const cancelled = Deferred.unsafeMake<never, HibanaError>(FiberId.none);
      this.running.set(cancelled, group);
      const forget = Effect.sync(() => this.running.delete(cancelled));
      return Effect.ensuring(Effect.raceFirst(action, cancelled), forget);
    });
  }

  /** Tells listeners of an action's error, and then the program. */
  failAction({ operation, callSite }: Origin, failure: HibanaError): Effect.Effect<never, HibanaError> {
    return Effect.gen(this, function* () {
      if (this.isHalted) return yield* Effect.never;
      const [{ group }, time] = [yield* FiberRef.get(fiberScope), yield* Clock.currentTimeMillis];
      const error = describeError(failure);
      this.lastFailure = error;
      this.services.events.publish({ _tag: "ActionFailed", time, operation, callSite, group, error });
      return yield* Effect.fail(failure);
    });
  }

  /** Cancels one group's actions, or all. Says whether there were any. */
  cancel(reason: string, group?: string): boolean {
    const chosen = [...this.running].filter(([, its]) => group === undefined || its === group);
    const error = (): HibanaError => new JobCancelledError({ message: `The job was cancelled: ${reason}.` });
    for (const [cancelled] of chosen) Deferred.unsafeDone(cancelled, Effect.fail(error()));
    return chosen.length > 0;
  }

  dropShuffle(shuffleId: number): Effect.Effect<void> {
    const forget = this.tellExecutors({ shuffleIds: [shuffleId], objectKeys: [] });
    return Effect.suspend(() => Effect.zipRight(this.services.dag.removeShuffle(shuffleId), forget));
  }

  dropBlocks(rddId: number): Effect.Effect<void> {
    return Effect.suspend(() => this.services.blocks.removeRdd(rddId));
  }

  dropObject(key: string): Effect.Effect<void> {
    const forget = this.tellExecutors({ shuffleIds: [], objectKeys: [key] });
    return Effect.suspend(() => (this.services.objects.delete(key) ? forget : Effect.void));
  }

  dropFolder(dir: string): Effect.Effect<void> {
    return Effect.suspend(() => Effect.ignore(this.services.files.remove(dir)));
  }

  private tellExecutors(garbage: Garbage): Effect.Effect<void> {
    const { tasks, transport } = this.services;
    return Effect.flatMap(tasks.executors, (executors) =>
      Effect.forEach(executors, ({ id }) => transport.send(id, Forget, garbage), { discard: true }),
    );
  }
}
