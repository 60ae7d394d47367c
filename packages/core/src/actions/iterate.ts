import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import * as Chunk from "effect/Chunk";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type * as StreamModule from "effect/Stream";
import { callSite } from "../driver/call-site.ts";
import { currentScope, inScope } from "../driver/job-scope.ts";
import { collectFrames, recordsIn } from "../driver/jobs.ts";
import type { HibanaError } from "../errors.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { runToPromise, type Work, workOf } from "./action.ts";

/** Loaded on first use, since it would add to every job's start-up. The path is that of the ES module. */
function streamModule(): typeof StreamModule {
  return createRequire(import.meta.url)(fileURLToPath(import.meta.resolve("effect/Stream")));
}

/** A partition's frames, or `undefined` past the last partition. */
export function partitionReader(
  operation: string,
  dataset: Dataset,
): (index: number, series: object) => Work<Uint8Array[] | undefined> {
  const origin = { operation, callSite: callSite() };
  const scope = currentScope();
  return (index, series) =>
    inScope(
      scope,
      workOf(origin, dataset, () =>
        index < dataset.numPartitions
          ? collectFrames({ origin, dataset, partitions: [index], series })
          : Effect.succeed(undefined),
      ),
    );
}

export async function* iterate<T>(read: ReturnType<typeof partitionReader>): AsyncGenerator<T, void, undefined> {
  const series = {};
  for (let index = 0; ; index++) {
    const frames = await runToPromise(read(index, series));
    if (!frames) return;
    for (const frame of frames) for (const record of recordsIn([frame])) yield record as T;
  }
}

export function stream<T>(read: ReturnType<typeof partitionReader>): StreamModule.Stream<T, HibanaError> {
  const Stream = streamModule();
  const partitions = Stream.suspend(() => {
    const series = {};
    return Stream.unfoldEffect(0, (index) =>
      Effect.map(read(index, series), (frames) => Option.fromNullable(frames && ([frames, index + 1] as const))),
    );
  });
  return Stream.flatMap(partitions, (frames) =>
    Stream.flatMap(Stream.fromIterable(frames), (frame) =>
      Stream.fromChunk(Chunk.unsafeFromArray(recordsIn([frame]) as T[])),
    ),
  );
}
