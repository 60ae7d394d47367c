import type { SaveOptions } from "@hibana/core";
import { type Batch, preview, recordsOf, rows } from "@hibana/records";
import { type Operation, PermanentError, type Waiting } from "@hibana/task";
import type { Columns } from "../parquet/types.ts";
import { Refusal, type Validate, validatorOf } from "../schema.ts";
import type { Encoder, Output } from "./encoder.ts";
import { PartitionedWriter } from "./partitioned.ts";
import { type OpenPart, type StagedFile, Staging, type StagingRef } from "./staging.ts";

export interface SinkOptions extends Omit<SaveOptions, "schema" | "mode"> {
  readonly staging: StagingRef;
  readonly partitionBy: readonly string[];
  /** Whether `compression` applies to the whole file, as opposed to being the format's own business. */
  readonly compressesFile: boolean;
  /** Whether an empty partition gets a file. */
  readonly keepsEmpty: boolean;
  /** For Parquet. */
  readonly columns: Columns | undefined;
  /** For CSV, the columns of all the parts, once those are known. */
  readonly names?: readonly string[];
}

export type SinkArgs = Pick<SaveOptions, "schema"> | undefined;

export interface TaskOutput {
  readonly files: readonly StagedFile[];
  /** The `partitionBy` fields that none of the task's records had. */
  readonly unseenFields: readonly string[];
}

function* validated(batch: Batch, validate: Validate): Waiting<Batch> {
  const records = recordsOf(batch);
  const results = [...records];
  yield* validate(results);
  const index = results.findIndex((result) => result instanceof Refusal);
  if (index < 0) return rows(results);
  const { reason } = results[index] as Refusal;
  throw new PermanentError(`The record ${preview(records[index])} does not fit the schema: ${reason.slice(0, 500)}.`);
}

/** Writes a partition into the job's staging folder. */
export function* writeParts(
  { task, options, args, inputs, partition }: Operation<SinkOptions, SinkArgs>,
  makeEncoder: (output: Output) => Encoder,
): Waiting<TaskOutput> {
  const { partitionBy } = options;
  const staging = yield* Staging.open(task, options.staging);
  const validate = yield* validatorOf(args?.schema, "encode");
  const create = (folder: string): Waiting<OpenPart> =>
    staging.create(folder, makeEncoder, options.compressesFile ? options.compression : undefined);
  const folders = partitionBy.length > 0 ? new PartitionedWriter(task, partitionBy, create) : undefined;
  // An empty dataset still gets one part if that can say what its columns are.
  const showsColumns = partition === 0 && (options.columns?.type.kind === "struct" || Array.isArray(options.header));
  let part = (options.keepsEmpty || showsColumns) && !folders ? yield* create("") : undefined;
  for (const step of inputs[0].read(partition)) {
    if (step instanceof Promise) yield step;
    if (step instanceof Promise || step.length === 0) continue;
    task.metrics.outputRecords += step.length;
    const batch = validate ? yield* validated(step, validate) : step;
    if (folders) yield* folders.write(recordsOf(batch));
    else {
      part ??= yield* create("");
      yield* part.write(batch);
    }
  }
  const files = part ? [yield* part.close()] : folders ? yield* folders.close() : [];
  staging.commit();
  return { files, unseenFields: folders?.unseenFields ?? [] };
}
