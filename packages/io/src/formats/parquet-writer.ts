import { rows } from "@hibana/records";
import { PermanentError, type Sink, wait } from "@hibana/task";
import type { Columns, Rewrite } from "../parquet/types.ts";
import { parquetEncoder } from "../parquet/writer.ts";
import type { OpenFile } from "../read/bytes.ts";
import { closeAll } from "../read/split.ts";
import { settle } from "../settle.ts";
import { type SinkArgs, type SinkOptions, writeParts } from "../write/parts.ts";
import { type StagedFile, Staging } from "../write/staging.ts";

type Options = SinkOptions & { readonly columns: Columns };

export const write: Sink<Options, SinkArgs> = (operation) =>
  writeParts(operation, (output) => parquetEncoder(output, operation.options.columns, operation.options.compression));

/** Copies a partition's staged files into the output's final type. It does not read the dataset. */
export const rewrite: Sink<Options & Rewrite> = function* ({ task, options, partition }) {
  const files: StagedFile[] = [];
  if (options.misfits[partition].length === 0) return files;
  const { readRows } = yield* wait(import("../parquet/reader.ts"));
  const staging = yield* Staging.open(task, options.staging);
  const readers: OpenFile["readers"] = new Set();
  task.defer(() => closeAll(readers));
  for (const { path, folder, ends } of options.misfits[partition]) {
    const file = yield* settle(staging.store.stat(path));
    if (!file) throw new PermanentError(`${path} was removed before the save could finish.`);
    const source = { store: staging.store, file, metrics: task.metrics, readers };
    const part = yield* staging.create(folder, (output) =>
      parquetEncoder(output, options.columns, options.compression),
    );
    for (const [index, end] of ends.entries()) {
      for (const step of readRows(source, { within: [ends[index - 1] ?? 0, end], owns: () => true })) {
        if (step instanceof Promise) yield step;
        else yield* part.write(rows(step.records));
      }
    }
    files.push(yield* part.close());
  }
  staging.commit();
  return files;
};
