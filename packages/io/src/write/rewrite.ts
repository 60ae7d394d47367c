import { type Cursor, type Operation, PermanentError, type Waiting } from "@hibana/task";
import type { OpenFile } from "../read/bytes.ts";
import { closeAll } from "../read/split.ts";
import { settle } from "../settle.ts";
import type { Encoder, Output } from "./encoder.ts";
import type { SinkOptions } from "./parts.ts";
import { type StagedFile, Staging } from "./staging.ts";

export interface RewriteOptions extends SinkOptions {
  /** By partition. */
  readonly misfits: ReadonlyArray<readonly StagedFile[]>;
}

/** Copies a partition's staged files into the output's final columns. It does not read the dataset. */
export function* rewriteParts(
  { task, options, partition }: Operation<RewriteOptions>,
  makeEncoder: (output: Output) => Encoder,
  read: (source: OpenFile, detail: unknown) => Cursor,
): Waiting<StagedFile[]> {
  const files: StagedFile[] = [];
  if (options.misfits[partition].length === 0) return files;
  const staging = yield* Staging.open(task, options.staging);
  const readers: OpenFile["readers"] = new Set();
  task.defer(() => closeAll(readers));
  for (const { path, folder, detail } of options.misfits[partition]) {
    const file = yield* settle(staging.store.stat(path));
    if (!file) throw new PermanentError(`${path} was removed before the save could finish.`);
    const part = yield* staging.create(folder, makeEncoder, options.compressesFile ? options.compression : undefined);
    for (const step of read({ store: staging.store, file, metrics: task.metrics, readers }, detail)) {
      if (step instanceof Promise) yield step;
      else yield* part.write(step);
    }
    closeAll(readers);
    files.push(yield* part.close());
  }
  staging.commit();
  return files;
}
