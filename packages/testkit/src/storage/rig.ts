import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import {
  BlockManagerMaster,
  type Conf,
  Config,
  DRIVER,
  EventBus,
  Forget,
  GetObject,
  GetShuffleBlocks,
  type HibanaEvent,
  LaunchTasks,
  MemoryManager,
  type MemoryUsage,
  type ShuffleBlockLocation,
  TasksEnded,
  Transport,
} from "@hibana/core";
import { type ExecutorServices, inProcessTransportLayer, makeExecutor, scratchFolder } from "@hibana/executor";
import { blockManagerMasterLayer } from "@hibana/storage";
import type { TaskOutcome, TaskReport } from "@hibana/task";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Scope from "effect/Scope";
import type { ScriptResult, ScriptStep, Source } from "./script.ts";

export interface RigOptions {
  readonly services: ExecutorServices;
  /** Executors "0", "1" and so on, each on a host of its own. */
  readonly executors?: number;
  readonly cores?: number;
  readonly conf?: Conf;
  /** Wraps the transport, to watch it or to break it. */
  readonly intercept?: (transport: Transport["Type"]) => Transport["Type"];
}

export interface TaskOptions {
  readonly on?: string;
  readonly partition?: number;
  /** Runs at each `pause` step. */
  readonly paused?: () => unknown;
}

export interface Ended extends ScriptResult {
  readonly outcome: TaskOutcome;
}

interface Running {
  readonly scope: Scope.CloseableScope;
  usage(): MemoryUsage;
}

type Services = Transport | Config | BlockManagerMaster | EventBus;

/** Real executors and threads that run scripts against storage and shuffle plugins, with just enough of a driver. */
export class StorageRig {
  readonly events: HibanaEvent[] = [];
  /** By shuffle id and map index. Tests may falsify it. */
  readonly mapOutputs = new Map<number, Array<{ executorId: string; mapId: number; sizes: Float64Array }>>();
  readonly master: BlockManagerMaster["Type"];
  readonly transport: Transport["Type"];
  private readonly options: RigOptions;
  private readonly context: Context.Context<Services>;
  private readonly scope: Scope.CloseableScope;
  private root = "";
  private readonly executors = new Map<string, Running>();
  private readonly tasks = new Map<number, TaskOptions & { ended(report: TaskReport): void }>();
  private nextTaskId = 0;

  private constructor(options: RigOptions, context: Context.Context<Services>, scope: Scope.CloseableScope) {
    this.options = options;
    this.context = context;
    this.scope = scope;
    this.master = Context.get(context, BlockManagerMaster);
    this.transport = Context.get(context, Transport);
    Context.get(context, EventBus).subscribe((event) => this.events.push(event));
  }

  static async start(options: RigOptions): Promise<StorageRig> {
    const { conf, intercept = (transport) => transport } = options;
    const transport = Layer.provide(Layer.effect(Transport, Effect.map(Transport, intercept)), inProcessTransportLayer);
    const base = Layer.mergeAll(transport, EventBus.layer, Config.layer({ "executor.memory": "1m" }, conf));
    const scope = Effect.runSync(Scope.make());
    const services = Layer.buildWithScope(Layer.provideMerge(blockManagerMasterLayer, base), scope);
    const rig = new StorageRig(options, await Effect.runPromise(services), scope);
    rig.root = await rig.use(Effect.flatMap(Config, (config) => scratchFolder(config.get("local.dir"))));
    await rig.use(rig.serveDriver());
    for (let id = 0; id < (options.executors ?? 1); id++) await rig.addExecutor(String(id), `host-${id}`);
    return rig;
  }

  use<Value, Failure>(effect: Effect.Effect<Value, Failure, Services | Scope.Scope>): Promise<Value> {
    return Effect.runPromise(Effect.provide(Scope.extend(effect, this.scope), this.context));
  }

  async addExecutor(id: string, host: string): Promise<void> {
    const memoryBytes = Context.get(this.context, Config).get("executor.memory");
    const info = { id, host, cores: this.options.cores ?? 2, memoryBytes };
    const scope = await this.use(Scope.fork(this.scope, ExecutionStrategy.sequential));
    const services = Layer.tap(this.options.services, (built) =>
      Effect.sync(() => this.executors.set(id, { scope, usage: Context.get(built, MemoryManager).usage })),
    );
    const folders = { localDir: this.localDir(id), offHeapDir: join(this.root, host) };
    mkdirSync(folders.localDir);
    const threadEntry = new URL("./script-thread.ts", import.meta.url);
    await this.use(
      Scope.extend(makeExecutor({ info, applicationId: "rig", ...folders, services, threadEntry }), scope),
    );
    this.master.addExecutor(info);
  }

  /** Ends an executor and leaves its files. The master hears of it only if `announce` is set. */
  async stopExecutor(id: string, announce = true): Promise<void> {
    await this.use(Scope.close(this.executor(id).scope, Exit.void));
    this.executors.delete(id);
    if (announce) this.master.removeExecutor(id);
  }

  localDir(id: string): string {
    return join(this.root, `executor-${id}`);
  }

  /** Every scratch and off-heap file. */
  files(): string[] {
    const entries = readdirSync(this.root, { recursive: true, withFileTypes: true });
    return entries.flatMap((entry) => (entry.isFile() ? [join(entry.parentPath, entry.name)] : [])).sort();
  }

  usage(id = "0"): MemoryUsage {
    return this.executor(id).usage();
  }

  /** What all executors have charged to their budgets. */
  bytesInUse(): number {
    const usages = [...this.executors.values()].map((executor) => executor.usage());
    return usages.reduce((sum, usage) => sum + usage.cacheBytes + usage.shuffleBytes + usage.executionBytes, 0);
  }

  /** Runs a task. If it succeeds, its map output is recorded under its partition. */
  async run(script: readonly ScriptStep[], options: TaskOptions = {}): Promise<Ended> {
    const { on = "0", partition = 0 } = options;
    const taskId = this.nextTaskId++;
    const { promise, resolve } = Promise.withResolvers<TaskReport>();
    this.tasks.set(taskId, { ...options, ended: resolve });
    const planKey = JSON.stringify(script);
    const launch = { taskId, stageId: 0, stageAttempt: 0, partition, attemptNumber: 0, epoch: 0, planKey };
    await this.use(this.transport.call(on, LaunchTasks, [launch]));
    const { outcome } = await promise;
    this.tasks.delete(taskId);
    if (outcome._tag !== "Succeeded") return { outcome, read: [], granted: [] };
    const map = script.find((step) => step.do === "map");
    if (map && outcome.mapSizes) {
      const outputs = this.mapOutputs.get(map.shuffleId) ?? [];
      outputs[partition] = { executorId: on, mapId: taskId, sizes: outcome.mapSizes };
      this.mapOutputs.set(map.shuffleId, outputs);
    }
    return { outcome, ...JSON.parse(new TextDecoder().decode(outcome.result)) };
  }

  /** Like `run`, for a task that must succeed. */
  async succeed(script: readonly ScriptStep[], options?: TaskOptions): Promise<ScriptResult> {
    const ended = await this.run(script, options);
    if (ended.outcome._tag !== "Succeeded")
      throw new Error(`The task did not succeed: ${JSON.stringify(ended.outcome)}`);
    return ended;
  }

  /** The digests of a source's frames. */
  async read(source: Source, on = "0"): Promise<string[] | null> {
    return (await this.succeed([{ do: "open", source }, { do: "pull" }], { on })).read[0];
  }

  async removeShuffle(shuffleId: number): Promise<void> {
    this.mapOutputs.delete(shuffleId);
    for (const id of this.executors.keys()) {
      await this.use(this.transport.call(id, Forget, { shuffleIds: [shuffleId], objectKeys: [] }));
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return Effect.runPromise(Scope.close(this.scope, Exit.void));
  }

  private executor(id: string): Running {
    const running = this.executors.get(id);
    if (!running) throw new Error(`Executor ${id} is not running.`);
    return running;
  }

  private blocksFor(shuffleId: number, reducer: number): ShuffleBlockLocation[] | null {
    const locations = this.mapOutputs
      .get(shuffleId)
      ?.map(({ executorId, mapId, sizes }, mapIndex) => ({ executorId, mapId, mapIndex, bytes: sizes[reducer] }));
    return locations?.filter(({ bytes }) => bytes > 0) ?? null;
  }

  private serveDriver(): Effect.Effect<unknown, never, Scope.Scope> {
    const { transport, tasks } = this;
    return Effect.all([
      transport.serve(DRIVER, TasksEnded, ({ reports }) =>
        Effect.sync(() => {
          for (const report of reports) tasks.get(report.taskId)?.ended(report);
        }),
      ),
      transport.serve(DRIVER, GetObject, (key) =>
        Effect.asVoid(Effect.promise(async () => tasks.get(Number(key))?.paused?.())),
      ),
      transport.serve(DRIVER, GetShuffleBlocks, ({ shuffleId, reducer }) =>
        Effect.sync(() => this.blocksFor(shuffleId, reducer)),
      ),
    ]);
  }
}
