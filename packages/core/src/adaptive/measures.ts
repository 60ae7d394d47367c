import { cached } from "@hibana/runtime";
import { operator, type SinkCall, sink } from "@hibana/task";
import * as Effect from "effect/Effect";
import type { Work } from "../driver/origin.ts";
import type { ShuffleDependency } from "../graph.ts";
import type { Dataset, Layout } from "../lineage/dataset.ts";
import type { ShuffleBlockLocation } from "../protocol.ts";

/** Runs a job of the adapter's own, on another layout of a dataset. */
export type Prober = <Result>(
  dataset: Dataset,
  layout: Layout,
  ending: SinkCall<Result>,
  note: string,
) => Work<Result[]>;

const memories = new WeakMap<object, Map<string, unknown>>();

/** What is remembered for as long as `holder` lives. */
export const memoryOf = (holder: object): Map<string, unknown> => cached(memories, holder, () => new Map());

/** Later actions take the first one's decision, and so find its output. */
export function remembered<Value>(holder: object, key: string, work: Work<Value>): Work<Value> {
  const memory = memoryOf(holder);
  const keep = (value: Value): Value => cached(memory, key, () => value) as Value;
  return memory.has(key) ? Effect.succeed(memory.get(key) as Value) : Effect.map(work, keep);
}

/** What stays the same in every plan that has this writing of a shuffle, and lives as long as its output. */
export const holderOf = (shuffle: ShuffleDependency): object => shuffle.version ?? shuffle.sink;

/** By reducer. */
export type Blocks = readonly (readonly ShuffleBlockLocation[])[];

export const bytesIn = (blocks: readonly ShuffleBlockLocation[]): number =>
  blocks.reduce((sum, { bytes }) => sum + bytes, 0);

/** Runs the map stages of some of a join's shuffles. It gives nothing if their output was lost at once. */
export function measure(
  probe: Prober,
  join: Dataset,
  shuffles: readonly ShuffleDependency[],
): Work<Blocks[] | undefined> {
  const { outputs } = join.driver.services;
  const nothing = operator("range", { start: 0, step: 1, count: 0, numPartitions: 1 });
  const layout = { numPartitions: 1, compute: nothing, dependencies: shuffles };
  const blocksOf = ({ shuffleId, numReducers }: ShuffleDependency) =>
    Effect.all(Array.from({ length: numReducers }, (_, reducer) => outputs.blocks(shuffleId, reducer)));
  return probe(join, layout, sink("count"), "waits for its input, to measure it").pipe(
    Effect.zipRight(Effect.forEach(shuffles, blocksOf)),
    Effect.map((all) => (all.some((blocks) => blocks.includes(null)) ? undefined : (all as Blocks[]))),
  );
}
