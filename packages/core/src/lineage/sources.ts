import { usesThis, withClasses } from "@hibana/closure";
import { batchRows, copyValue, encodeBatch, encodeValue, meanBytes, preview, rows } from "@hibana/records";
import { runtime } from "@hibana/runtime";
import { EVERYTHING, type Filter, type Needs, operator } from "@hibana/task";
import { readyLocalsOf } from "@hibana/task/shared/executor-local";
import * as Effect from "effect/Effect";
import { didYouMean } from "../config/suggest.ts";
import { checkFunction, checkPartitionCount, isAsync } from "../driver/checks.ts";
import type { Driver } from "../driver/driver.ts";
import { attemptAfter, explain, Misuse, now, snapshot, type Work } from "../driver/origin.ts";
import type { NarrowedSource } from "../graph.ts";
import type { Awaitable, Paths, ReadOptions } from "../services/files.ts";
import { Dataset, type Layout } from "./dataset.ts";
import { EmptyPartitions } from "./empty-partitions.ts";

/** A collection up to this size travels with the plan. */
const MAX_INLINE_BYTES = 256 * 1024;

/** Beside a large array, the collector would let as much garbage pile up again, in memory that is slow to touch. */
const FRAMES_PER_COLLECTION = 128;

/** A number of a range is taken to become a pair. */
const PAIR_BYTES = 16;

function sliced(driver: Driver, count: number | undefined, layOut: (count: number) => Layout): Effect.Effect<Layout> {
  const known = count === undefined ? undefined : checkPartitionCount(count);
  return Effect.map(known === undefined ? driver.defaultParallelism : Effect.succeed(known), layOut);
}

function framesOf(all: readonly unknown[]): { frames: Uint8Array[]; starts: number[] } {
  const frames: Uint8Array[] = [];
  const starts = [0];
  for (let from = 0; from < all.length; from = starts[frames.length]) {
    const to = Math.min(all.length, from + 4 * batchRows(4 * meanBytes(all.slice(from, from + 64), 4)));
    frames.push(encodeBatch(rows(all.slice(from, to))));
    starts.push(to);
    if (frames.length % FRAMES_PER_COLLECTION === 0) runtime.manualCollector?.().edenGC();
  }
  return { frames, starts };
}

export function parallelize(driver: Driver, items: Iterable<unknown>, count?: number): Dataset {
  const encoded = now(() => {
    if (typeof items?.[Symbol.iterator] !== "function") {
      throw new Misuse(`expected an array or another iterable, but got ${preview(items)}.`);
    }
    const all = Array.isArray(items) ? items : Array.from(items);
    return withClasses(() => framesOf(all));
  });
  return Dataset.define(driver, "parallelize", [], () => {
    const { value, classes } = encoded();
    const { frames, starts } = value;
    const bytes = frames.reduce((sum, frame) => sum + frame.length, 0);
    const isSmall = bytes <= MAX_INLINE_BYTES;
    return sliced(driver, count, (numPartitions) => ({
      numPartitions,
      compute: operator("collection", { numPartitions, starts, frames: isSmall ? frames : undefined }),
      partitionData: (index) => frames[index],
      bytes,
      classes,
    }));
  });
}

export function range(driver: Driver, start: number, end: number, step: number, partitions?: number): Dataset {
  return Dataset.define(driver, "range", [], () => {
    const steps = Math.max(0, Math.ceil((end - start) / step));
    // With a fractional step, rounding can carry the last number up to the end.
    const count = steps > 0 && (start + (steps - 1) * step - end) * step >= 0 ? steps - 1 : steps;
    if (step === 0 || ![start, end, step].every(Number.isFinite) || !Number.isSafeInteger(count)) {
      throw new Misuse(
        `the bounds and step must be finite and the step not 0, but are ${preview([start, end, step])}.`,
      );
    }
    return sliced(driver, partitions, (numPartitions) => ({
      numPartitions,
      compute: operator("range", { start, step, count, numPartitions }),
      bytes: count * PAIR_BYTES,
    }));
  });
}

export function empty(driver: Driver): Dataset {
  return Dataset.define(driver, "emptyRDD", [], () => ({ numPartitions: 0, compute: operator("union", []) }));
}

export function files(
  driver: Driver,
  operation: string,
  format: string,
  paths: Paths,
  given: ReadOptions = {},
): Dataset {
  const emptyPartitions = given?.onBadRecord === "skip" ? new EmptyPartitions(driver) : undefined;
  const request = now(() => {
    const { schema, onBadRecord } = given;
    const args = schema || onBadRecord ? snapshot({ schema, onBadRecord, emptyPartitions }) : undefined;
    return { format, paths: Array.isArray(paths) ? [...paths] : paths, options: { ...given }, args };
  });
  const list = (filter?: Filter): Work<Layout> => {
    const read = request();
    return Effect.flatMap(driver.defaultParallelism, (defaultParallelism) =>
      driver.services.files.read({ ...read, defaultParallelism, filter }),
    ).pipe(
      Effect.tap(({ numPartitions }) => {
        if (emptyPartitions) emptyPartitions.source = { id: dataset.id, numPartitions };
      }),
    );
  };
  // A disk is listed in no time.
  const isRemote = /^(?!file:)[a-z][a-z\d+.-]*:\/\//.test(String(paths));
  const mayLeaveOut = isRemote && !given?.schema && (given?.onBadRecord ?? "fail") === "fail";
  const listFiltered = mayLeaveOut ? list : undefined;
  const dataset = Dataset.define(driver, operation, [], () => list(), { listFiltered });
  return dataset;
}

/** A dataset of the user's own making. */
export interface Source<Partition, T> {
  /** Shown in place of an operator's name. */
  readonly name?: string;
  /** Describes each partition in plain data. A function runs on the driver, when an action first needs it. */
  readonly partitions: readonly Partition[] | (() => Awaitable<readonly Partition[]>);
  /**
   * Runs in a task, perhaps more than once, and must give the same records in the same order each time.
   * If it declares a third parameter, that says which fields and rows the job uses. It may give more.
   */
  readonly compute: (partition: Partition, index: number, needs: Needs) => Awaitable<Iterable<T>> | AsyncIterable<T>;
  /** The hosts where a partition is cheapest to compute. */
  readonly preferredLocations?: (partition: Partition) => readonly string[];
}

export function custom<Partition>(driver: Driver, source: Source<Partition, unknown>): Dataset {
  const args = now(() => {
    const compute = checkFunction(source?.compute);
    // The rest of the source travels only if it is needed, as it may hold the driver's connection.
    return snapshot({ compute, self: usesThis(compute) ? source : undefined });
  });
  const listed = now(() => (Array.isArray(source.partitions) ? copyValue(source.partitions) : undefined));
  const layOut = (partitions: readonly Partition[]): Layout => {
    if (!Array.isArray(partitions))
      throw new Misuse(`the partitions must be an array, but are ${preview(partitions)}.`);
    const encoded = withClasses(() => partitions.map((partition) => encodeValue(partition, "partition")));
    const hosts =
      source.preferredLocations && partitions.map((partition) => source.preferredLocations?.(partition) ?? []);
    const partitionData = (index: number): Uint8Array => encoded.value[index];
    const asks = source.compute.length >= 3;
    const needing = (needs?: Needs): NarrowedSource => ({
      compute: operator("custom", { isAsync: isAsync(source.compute), needs }, args()),
      partitionData,
    });
    return {
      numPartitions: partitions.length,
      ...needing(asks ? EVERYTHING : undefined),
      narrow: asks ? needing : undefined,
      classes: encoded.classes,
      preferredLocations: hosts && ((index) => hosts[index].map((host) => ({ host }))),
    };
  };
  const list = async (): Promise<readonly Partition[]> => {
    if (typeof source.partitions !== "function") return listed() ?? source.partitions;
    await readyLocalsOf(source.partitions);
    return source.partitions();
  };
  return Dataset.define(driver, source?.name ?? "source", [], (origin) =>
    attemptAfter(origin, Effect.tryPromise({ try: list, catch: (cause) => explain(origin, cause) }), layOut),
  );
}

export function named(driver: Driver, name: string): Dataset {
  const { sources } = driver.services;
  const source = sources.get(name);
  if (source) return custom(driver, source as Source<never, unknown>);
  return Dataset.define(driver, "source", [], () => {
    throw new Misuse(`plugins.sources has no source named "${name}".${didYouMean(name, sources.keys())}`);
  });
}
