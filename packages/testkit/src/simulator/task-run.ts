import type { Dependency, ShuffleDependency } from "@hibana/core";
import { FetchFailure, type MapPrint, type TaskLaunch, type TaskOutcome } from "@hibana/task";
import { type Dataset, route, type SinkOptions } from "./datasets.ts";
import type { SimulatedExecutor } from "./executor.ts";
import { BlockTable, type World } from "./world.ts";

export function failure(message: string): TaskOutcome {
  return { _tag: "Failed", error: { name: "Error", message, stack: "" }, retryable: true };
}

export function decodeRecords(bytes: Uint8Array): number[] {
  const view = new DataView(bytes.buffer);
  return Array.from({ length: bytes.length / 4 }, (_, index) => view.getUint32(4 * index, true));
}

const NO_RECORDS = new Uint8Array();

/** Byte by byte, as giving a small array a buffer of its own would cost more than scheduling its task. */
function encodeRecords(records: readonly number[]): Uint8Array {
  if (records.length === 0) return NO_RECORDS;
  const bytes = new Uint8Array(4 * records.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = records[index >> 2] >>> (8 * (index & 3));
  return bytes;
}

function printOf(buckets: readonly (readonly number[])[]): MapPrint {
  let print = 0;
  for (const bucket of buckets)
    for (const record of [-1, ...bucket]) print = (Math.imul(print, 0x01000193) + record) | 0;
  return { ordered: print, unordered: print };
}

/** One task, which reads all its input when it starts and writes all its output when it finishes. */
export class TaskRun {
  readonly launch: TaskLaunch;
  /** Its usual length. */
  readonly taskMs: number = 1;
  private readonly records: readonly number[] = [];
  private readonly isIndeterminate: boolean = false;
  private readonly sink: SinkOptions | undefined;
  private readonly failed: TaskOutcome | undefined;
  private readonly toCache: [key: string, records: readonly number[]][] = [];
  private readonly executor: SimulatedExecutor;
  private readonly world: World;

  constructor(launch: TaskLaunch, executor: SimulatedExecutor, world: World) {
    this.launch = launch;
    this.executor = executor;
    this.world = world;
    const plan = world.plans.get(launch.planKey);
    if (!plan) {
      this.failed = failure("its plan was withdrawn");
      return;
    }
    try {
      this.records = this.compute(plan.rdd as Dataset, launch.partition);
      this.taskMs = (plan.rdd as Dataset).taskMs;
      this.isIndeterminate = plan.rdd.determinism === "indeterminate";
      this.sink = plan.sink.options as SinkOptions;
    } catch (error) {
      if (!(error instanceof FetchFailure)) throw error;
      this.failed = { _tag: "FetchFailed", origin: error.origin, message: error.message };
    }
  }

  finish(): TaskOutcome {
    const { launch, records, sink, executor, world } = this;
    if (!sink) return this.failed as TaskOutcome;
    for (const [key, block] of this.toCache) executor.cacheBlock(key, block);
    // The update says who made it, so that a second delivery can be told from the first.
    const accumulators = encodeRecords([launch.stageId, launch.partition]);
    if (sink.kind === "result") {
      if (sink.saves && world.network.cutOff.has(executor.id)) return failure("the driver does not answer");
      if (sink.saves && !world.commit(launch, sink.jobId, records)) return { _tag: "CommitDenied" };
      return { _tag: "Succeeded", result: encodeRecords(records), accumulators };
    }
    const buckets = Array.from({ length: sink.reducers }, (): number[] => []);
    for (const record of records) buckets[route(record, sink.reducers, sink.erratic ? launch.taskId : 0)].push(record);
    executor.files.set(launch.taskId, buckets);
    const mapSizes = Float64Array.from(buckets, (bucket) => bucket.length);
    // Not every difference shows in a print, so the scheduler must act on a declared one without.
    const mapPrint = this.isIndeterminate ? undefined : printOf(buckets);
    return { _tag: "Succeeded", mapSizes, mapPrint, accumulators };
  }

  private compute(dataset: Dataset, partition: number): readonly number[] {
    const cached = dataset.level && this.readCache(dataset.id, partition);
    if (cached) return cached;
    const read = (dependency: Dependency): readonly number[] =>
      dependency.kind === "shuffle"
        ? this.fetch(dependency, partition)
        : dependency.parentPartitions(partition).flatMap((each) => this.compute(dependency.parent as Dataset, each));
    const records = dataset.transform(dataset.dependencies.flatMap(read), partition);
    if (dataset.level) this.toCache.push([BlockTable.key(dataset.id, partition), records]);
    return records;
  }

  private readCache(rddId: number, partition: number): readonly number[] | undefined {
    for (const executorId of this.world.blocks.locations(rddId, partition)) {
      const block = this.reach(executorId)?.cache.get(BlockTable.key(rddId, partition));
      if (block) return block;
    }
    return undefined;
  }

  private fetch({ shuffleId }: ShuffleDependency, reducer: number): number[] {
    const blocks = this.world.scheduler.outputs.blocks(shuffleId, reducer);
    if (!blocks) throw new FetchFailure(`shuffle ${shuffleId} has missing output`, { shuffleId, unreachable: false });
    return blocks.flatMap(({ executorId, mapIndex, mapId }) => {
      const holder = this.reach(executorId);
      const block = holder?.files.get(mapId)?.[reducer];
      if (block) return block;
      const message = holder ? `the output of task ${mapId} is gone` : `${executorId} cannot be reached`;
      throw new FetchFailure(message, { shuffleId, map: { executorId, mapIndex, mapId }, unreachable: !holder });
    });
  }

  private reach(executorId: string): SimulatedExecutor | undefined {
    const holder = this.world.executors.get(executorId);
    return holder === this.executor || holder?.servesFetches ? holder : undefined;
  }
}
