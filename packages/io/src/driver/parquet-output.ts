import { isSchema } from "@hibana/closure";
import { type HibanaError, type SaveOptions, type SaveRequest, UsageError } from "@hibana/core";
import * as Effect from "effect/Effect";
import { type Columns, merge, NULL, parseType, type Rewrite, sameStorage, type Written } from "../parquet/types.ts";
import { messageOf } from "../settle.ts";
import type { SinkOptions } from "../write/parts.ts";
import type { StagedFile } from "../write/staging.ts";
import type { OutputSpec } from "./committer.ts";
import { typeOfEffectSchema } from "./effect-types.ts";
import { conform, keptPart } from "./parquet-existing.ts";
import { withModules } from "./volume.ts";

function orUsageError<Value>(run: () => Value, context = ""): Effect.Effect<Value, UsageError> {
  return Effect.try({ try: run, catch: (cause) => new UsageError({ message: context + messageOf(cause), cause }) });
}

/** What is known of the columns before any record is seen. */
export function givenType(
  schema: SaveOptions["schema"],
  partitionBy: readonly string[],
): Effect.Effect<Columns, UsageError> {
  return orUsageError(() => {
    const isFixed = schema !== undefined && !isSchema(schema);
    const type = isFixed ? parseType(schema, "schema") : typeOfEffectSchema(schema);
    if (type.kind === "struct") {
      return { isFixed, type: { kind: "struct", fields: type.fields.filter(([name]) => !partitionBy.includes(name)) } };
    }
    if (isFixed)
      throw new Error(`A Parquet "schema" must be an object of column types, an Effect Schema or a Standard Schema.`);
    return { isFixed, type: NULL };
  });
}

/**
 * Gives all parts one schema, which parts that stay in the output decide. Each task infers its own, and they nearly
 * always agree. Parts that differ are rewritten from the staged files, so the dataset is never computed twice.
 */
export function unifyTypes(
  output: OutputSpec,
  parts: ReadonlyArray<readonly StagedFile[]>,
  sink: { readonly module: string; readonly options: SinkOptions },
  runJob: SaveRequest["runJob"],
): Effect.Effect<ReadonlyArray<readonly StagedFile[]>, HibanaError> {
  return Effect.gen(function* () {
    const writtenOf = (file: StagedFile): Written => file.detail as Written;
    const own = yield* orUsageError(() =>
      parts.flat().reduce((all, file) => merge(all, writtenOf(file).type, ""), NULL),
    );
    const kept = yield* keptPart(
      output,
      parts.flat().map((file) => file.folder),
    );
    const isGiven = sink.options.columns?.isFixed ?? false;
    const type = kept
      ? yield* orUsageError(() => conform(own, kept.type, isGiven), `The new parts must fit ${kept.path}. `)
      : own;
    const fits = (file: StagedFile): boolean =>
      writtenOf(file).ends.length === 1 && sameStorage(writtenOf(file).type, type);
    if (parts.every((files) => files.every(fits))) return parts;
    const misfits = parts.map((files) =>
      files
        .filter((file) => !fits(file))
        .map((file) => ({ path: file.path, folder: file.folder, ends: writtenOf(file).ends })),
    );
    const options: SinkOptions & Rewrite = { ...sink.options, columns: { type, isFixed: true }, misfits };
    const rewritten = (yield* runJob({
      module: sink.module,
      export: "rewrite",
      options,
      args: withModules(undefined, [options.staging.store]),
    })) as StagedFile[][];
    return parts.map((files, partition) => [...files.filter(fits), ...rewritten[partition]]);
  });
}
