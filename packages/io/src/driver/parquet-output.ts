import { isSchema } from "@hibana/closure";
import { type HibanaError, type SaveOptions, UsageError } from "@hibana/core";
import * as Effect from "effect/Effect";
import { type Columns, merge, NULL, parseType, sameStorage, type Written } from "../parquet/types.ts";
import { messageOf } from "../settle.ts";
import type { StagedFile } from "../write/staging.ts";
import type { OutputSpec } from "./committer.ts";
import { typeOfEffectSchema } from "./effect-types.ts";
import { conform, keptPart } from "./parquet-existing.ts";
import type { Unified } from "./unify.ts";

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

/** Parts that stay in the output decide the schema. Without any, it is the widest of the tasks' own. */
export function unifyParquet(
  output: OutputSpec,
  files: readonly StagedFile[],
  isGiven: boolean,
): Effect.Effect<Unified, HibanaError> {
  return Effect.gen(function* () {
    const writtenOf = (file: StagedFile): Written => file.detail as Written;
    const own = yield* orUsageError(() => files.reduce((all, file) => merge(all, writtenOf(file).type, ""), NULL));
    const kept = yield* keptPart(
      output,
      files.map((file) => file.folder),
    );
    const type = kept
      ? yield* orUsageError(() => conform(own, kept.type, isGiven), `The new parts must fit ${kept.path}. `)
      : own;
    return {
      options: { columns: { type, isFixed: true } },
      fits: (file) => writtenOf(file).ends.length === 1 && sameStorage(writtenOf(file).type, type),
    };
  });
}
