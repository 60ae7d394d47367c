import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import * as Chunk from "effect/Chunk";
import * as Effect from "effect/Effect";
import type * as StreamModule from "effect/Stream";
import { callSite } from "../driver/call-site.ts";
import { currentScope, inScope } from "../driver/job-scope.ts";
import { collectFrames } from "../driver/jobs.ts";
import type { Work } from "../driver/origin.ts";
import { recordsIn } from "../driver/results.ts";
import type { HibanaError } from "../errors.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { runToPromise, workOf } from "./action.ts";

/** Loaded on first use, since it would add to every job's start-up. The path is that of the ES module. */
function streamModule(): typeof StreamModule {
  return createRequire(import.meta.url)(fileURLToPath(import.meta.resolve("effect/Stream")));
}

/** Gives a partition's frames, or `undefined` past the last partition. One pass over them shares a `Job.series`. */
type PartitionReader = (index: number, series: object) => Work<Uint8Array[] | undefined>;

export function partitionReader(operation: string, dataset: Dataset): PartitionReader {
  const origin = { operation, callSite: callSite() };
  const scope = currentScope();
  return (index, series) => {
    const job = { origin, dataset, partitions: [index], series };
    const read = () => (index < dataset.numPartitions ? collectFrames(job) : Effect.succeed(undefined));
    return inScope(scope, workOf(origin, dataset, read));
  };
}

export async function* iterate<T>(read: PartitionReader): AsyncGenerator<T, void, undefined> {
  const series = {};
  for (let index = 0; ; index++) {
    const frames = await runToPromise(read(index, series));
    if (!frames) return;
    for (const frame of frames) for (const record of recordsIn([frame])) yield record as T;
  }
}

export function stream<T>(read: PartitionReader): StreamModule.Stream<T, HibanaError> {
  const Stream = streamModule();
  return Stream.suspend(() => {
    const series = {};
    return Stream.iterate(0, (index) => index + 1).pipe(
      Stream.mapEffect((index) => read(index, series)),
      Stream.takeWhile((frames) => frames !== undefined),
      Stream.flatMap((frames) => Stream.fromIterable(frames)),
      Stream.flatMap((frame) => Stream.fromChunk(Chunk.unsafeFromArray(recordsIn([frame]) as T[]))),
    );
  });
}
