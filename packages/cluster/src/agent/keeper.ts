import { rm } from "node:fs/promises";
import { join } from "node:path";
import { FetchShuffle, Forget, type ShuffleChunk, type ShuffleFetch, type Transport } from "@hibana/core";
import { makeInProcessTransport } from "@hibana/executor";
import * as Effect from "effect/Effect";
import * as Scope from "effect/Scope";
import { attempt } from "../attempt.ts";
import { KEEPER, KeepFiles } from "../link/requests.ts";
import type { ContainerExit } from "./container.ts";

/** Reads an executor's map output from its folder alone. */
export interface ShuffleFiles {
  read(localDir: string, request: ShuffleFetch): readonly ShuffleChunk[];
  folder(localDir: string, shuffleId: number): string;
}

/** What a worker answers to one application: how its executors ended, and their shuffle blocks, by id. */
export function makeKeeper(
  folder: string,
  files: ShuffleFiles,
  awaitEnd: (containerId: string) => Effect.Effect<ContainerExit, Error>,
): Effect.Effect<Transport["Type"], never, Scope.Scope> {
  return Effect.gen(function* () {
    const transport = yield* makeInProcessTransport;
    const scope = yield* Effect.scope;
    yield* transport.serve(KEEPER, KeepFiles, ({ containerId, executorId }) =>
      Effect.gen(function* () {
        const exit = yield* awaitEnd(containerId);
        const localDir = join(folder, containerId);
        const remove = (shuffleId: number): Effect.Effect<void, Error> =>
          attempt("remove a shuffle", () => rm(files.folder(localDir, shuffleId), { recursive: true, force: true }));
        yield* transport.serve(executorId, FetchShuffle, (request) =>
          attempt("read shuffle blocks", () => files.read(localDir, request)),
        );
        yield* transport.serve(executorId, Forget, ({ shuffleIds }) =>
          Effect.forEach(shuffleIds, remove, { discard: true }),
        );
        return exit;
      }).pipe(Scope.extend(scope)),
    );
    return transport;
  });
}
