import { type HibanaError, UsageError } from "@hibana/core";
import * as Effect from "effect/Effect";
import type { Written } from "../csv/writer.ts";
import type { SinkOptions } from "../write/parts.ts";
import type { StagedFile } from "../write/staging.ts";

// Each task infers its own columns, and they nearly always agree. Parts that differ are rewritten from their staged
// files, so the dataset is never computed twice.

/** The columns of all of a table's parts. */
export interface Unified {
  /** The options that fix those columns. */
  readonly options: Partial<SinkOptions>;
  fits(file: StagedFile): boolean;
}

type Parts = ReadonlyArray<readonly StagedFile[]>;

export function refit(
  parts: Parts,
  { options, fits }: Unified,
  rewrite: (options: object) => Effect.Effect<unknown, HibanaError>,
): Effect.Effect<Parts, HibanaError> {
  const misfits = parts.map((files) => files.filter((file) => !fits(file)));
  if (misfits.flat().length === 0) return Effect.succeed(parts);
  return Effect.map(rewrite({ ...options, misfits }), (rewritten) =>
    parts.map((files, partition) => [...files.filter(fits), ...(rewritten as Parts)[partition]]),
  );
}

export function unifyCsv(files: readonly StagedFile[]): Effect.Effect<Unified, UsageError> {
  const writtenOf = (file: StagedFile): Written => file.detail as Written;
  const names = [...new Set(files.flatMap((file) => writtenOf(file).names ?? []))];
  const named = files.filter((file) => writtenOf(file).names).length;
  if (named > 0 && named < files.length) {
    return new UsageError({ message: "CSV records must be all objects or all arrays." });
  }
  if (named > 0 && names.length === 0) {
    return new UsageError({
      message: `A CSV file needs a column, but the records have no field outside "partitionBy".`,
    });
  }
  const fits = (file: StagedFile): boolean => {
    const { names: own = [], isRagged } = writtenOf(file);
    return !isRagged && JSON.stringify(own) === JSON.stringify(names);
  };
  return Effect.succeed({ options: { names }, fits });
}
