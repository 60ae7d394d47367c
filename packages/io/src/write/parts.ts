import { requireExport } from "@hibana/closure";
import type { SaveOptions } from "@hibana/core";
import { type Batch, preview, recordsOf, rows } from "@hibana/records";
import { type Operation, PermanentError, type Waiting } from "@hibana/task";
import type { Format } from "../format.ts";
import { closeAll, type OpenFile } from "../read/bytes.ts";
import { Refusal, type Validate, validatorOf } from "../schema.ts";
import { settle } from "../settle.ts";
import { partitionedWriter } from "./partitioned.ts";
import { type OpenPart, openStaging, type SavePlan, type StagedFile } from "./staging.ts";

export interface TaskOutput {
  readonly files: readonly StagedFile[];
  /** The `partitionBy` fields that none of the task's records had, which are probably misspelt. */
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
export function* write(operation: Operation<SavePlan, SaveOptions | undefined>): Waiting<TaskOutput> {
  const { task, options: plan, args, inputs, partition } = operation;
  const format = requireExport(plan.format) as Format;
  const staging = yield* openStaging(task, format, plan);
  const validate = yield* validatorOf(args?.schema, "encode");
  const { partitionBy } = plan.options;
  const keepsEmpty = format.keepsEmpty?.(plan.options, partition) ?? true;
  const folders = partitionBy.length > 0 ? partitionedWriter(task, partitionBy, staging.create) : undefined;
  let part = keepsEmpty && !folders ? yield* staging.create("") : undefined;
  for (const step of inputs[0].read(partition)) {
    if (step instanceof Promise) yield step;
    if (step instanceof Promise || step.length === 0) continue;
    task.metrics.outputRecords += step.length;
    const batch = validate ? yield* validated(step, validate) : step;
    if (!folders) part ??= yield* staging.create("");
    yield* (folders ?? (part as OpenPart)).write(batch);
  }
  const output = folders ? yield* folders.close() : { files: part ? [yield* part.close()] : [], unseenFields: [] };
  staging.commit();
  return output;
}

/** Copies a partition's staged files into the output's final columns. It does not read the dataset. */
export function* rewrite({ task, options: plan, partition }: Operation<SavePlan>): Waiting<StagedFile[]> {
  const files: StagedFile[] = [];
  if (!plan.misfits?.[partition].length) return files;
  const format = requireExport(plan.format) as Format;
  const staging = yield* openStaging(task, format, plan);
  const readers: OpenFile["readers"] = new Set();
  task.defer(() => closeAll(readers));
  for (const { path, folder, detail } of plan.misfits[partition]) {
    const file = yield* settle(staging.store.stat(path));
    if (!file) throw new PermanentError(`${path} was removed before the save could finish.`);
    const part = yield* staging.create(folder);
    const source = { store: staging.store, file, metrics: task.metrics, readers };
    for (const step of format.unifier?.readStaged(source, detail, plan.options) ?? []) {
      if (step instanceof Promise) yield step;
      else yield* part.write(step);
    }
    closeAll(readers);
    files.push(yield* part.close());
  }
  staging.commit();
  return files;
}
