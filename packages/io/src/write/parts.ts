import type { SaveOptions } from "@hibana/core";
import { type Batch, preview, recordsOf, rows } from "@hibana/records";
import { type Operation, PermanentError, type Waiting } from "@hibana/task";
import type { FolderType } from "../hive.ts";
import { closeAll, type OpenFile } from "../read/bytes.ts";
import { Refusal, type Validate, validatorOf } from "../schema.ts";
import { settle } from "../settle.ts";
import { partitionedWriter } from "./partitioned.ts";
import { type OpenPart, type SavePlan, type StagedFile, staged } from "./staging.ts";

export interface TaskOutput {
  readonly files: readonly StagedFile[];
  /** The `partitionBy` fields that none of the task's records had, which are probably misspelt. */
  readonly unseenFields: readonly string[];
  /** For each `partitionBy` field, the types of its values other than null. */
  readonly folderTypes: ReadonlyArray<readonly FolderType[]>;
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
export function write(operation: Operation<SavePlan, SaveOptions | undefined>): Waiting<TaskOutput> {
  const { task, options: plan, args, inputs, partition } = operation;
  const { partitionBy } = plan.options;
  return staged(task, plan, function* (create, format) {
    const validate = yield* validatorOf(args?.schema, "encode");
    const folders = partitionBy.length > 0 ? partitionedWriter(task, partitionBy, create) : undefined;
    let part = !folders && (format.keepsEmpty?.(plan.options, partition) ?? true) ? yield* create("") : undefined;
    for (const step of inputs[0].read(partition)) {
      if (step instanceof Promise) yield step;
      if (step instanceof Promise || step.length === 0) continue;
      task.metrics.outputRecords += step.length;
      const batch = validate ? yield* validated(step, validate) : step;
      if (!folders) part ??= yield* create("");
      yield* (folders ?? (part as OpenPart)).write(batch);
    }
    return folders
      ? yield* folders.close()
      : { files: part ? yield* part.close() : [], unseenFields: [], folderTypes: [] };
  });
}

/** Copies a partition's staged files into the output's final columns. It does not read the dataset. */
export function* rewrite({ task, options: plan, partition }: Operation<SavePlan>): Waiting<StagedFile[][]> {
  const misfits = plan.misfits?.[partition] ?? [];
  if (misfits.length === 0) return [];
  return yield* staged(task, plan, function* (create, { unifier }, store) {
    const files: StagedFile[][] = [];
    const readers: OpenFile["readers"] = new Set();
    task.defer(() => closeAll(readers));
    for (const { path, folder, detail } of misfits) {
      const file = yield* settle(store.stat(path));
      if (!file) throw new PermanentError(`${path} was removed before the save could finish.`);
      const part = yield* create(folder);
      const source = { store, file, metrics: task.metrics, readers };
      for (const step of unifier?.readStaged(source, detail, plan.options) ?? []) {
        if (step instanceof Promise) yield step;
        else yield* part.write(step);
      }
      closeAll(readers);
      files.push(yield* part.close());
    }
    return files;
  });
}
