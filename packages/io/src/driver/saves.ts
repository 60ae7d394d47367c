import { isSchema } from "@hibana/closure";
import { type HibanaError, type SaveFormat, type SaveRequest, UsageError } from "@hibana/core";
import { saveSink } from "@hibana/task";
import * as Effect from "effect/Effect";
import { compressedExtension } from "../paths.ts";
import type { SinkOptions, TaskOutput } from "../write/parts.ts";
import { openCommitter } from "./committer.ts";
import { checkOptions, type OptionName } from "./options.ts";
import { refit, unifyCsv } from "./unify.ts";
import { locate, modulesOf, type Stores } from "./volume.ts";

interface Writer {
  readonly file: string;
  readonly extension: string;
  readonly options: readonly OptionName[];
  /** Whether an empty partition still gets its part. Other tools cannot read a table's part that has no columns. */
  readonly keepsEmpty: boolean;
}

const writers: Readonly<Record<SaveFormat, Writer>> = {
  text: { file: "text", extension: "", options: [], keepsEmpty: true },
  object: { file: "objects", extension: "", options: [], keepsEmpty: true },
  jsonLines: { file: "json-lines", extension: ".jsonl", options: [], keepsEmpty: true },
  csv: { file: "csv", extension: ".csv", options: ["delimiter", "header", "escapeFormulas"], keepsEmpty: false },
  parquet: { file: "parquet-writer", extension: ".parquet", options: [], keepsEmpty: false },
};

function checkPartitionFields(outputs: readonly TaskOutput[]): Effect.Effect<void, UsageError> {
  const written = outputs.filter(({ files }) => files.length > 0);
  const field = written[0]?.unseenFields.find((name) => written.every((output) => output.unseenFields.includes(name)));
  if (field === undefined) return Effect.void;
  return new UsageError({ message: `No record has the field "${field}", which "partitionBy" names.` });
}

export function save(stores: Stores, request: SaveRequest): Effect.Effect<void, HibanaError> {
  return Effect.gen(function* () {
    const writer = writers[request.format];
    const isParquet = request.format === "parquet";
    const hasTypes = isParquet && request.options.schema !== undefined && !isSchema(request.options.schema);
    const checked = hasTypes ? { ...request.options, schema: undefined } : request.options;
    yield* checkOptions(checked, ["mode", "compression", "partitionBy", "schema", ...writer.options]);
    const { mode = "error", schema, ...plain } = request.options;
    const partitionBy = [plain.partitionBy ?? []].flat();
    const parquet = isParquet ? yield* Effect.promise(() => import("./parquet-output.ts")) : undefined;
    const columns = parquet && (yield* parquet.givenType(schema, partitionBy));
    const output = { ...(yield* locate(stores, request.dir)), mode, partitionBy };
    const { staging, jobId, commit } = yield* openCommitter(output);
    const { keepsEmpty } = writer;
    const options: SinkOptions = { ...plain, staging, partitionBy, compressesFile: !isParquet, keepsEmpty, columns };
    const code = { module: `@hibana/io/formats/${writer.file}`, imports: modulesOf([staging.store]) };
    const outputs = yield* request.runJob<TaskOutput>(saveSink({ ...code, export: "write" }, options, request.args));
    yield* checkPartitionFields(outputs);
    const staged = outputs.map(({ files }) => files);
    const unified = parquet
      ? yield* parquet.unifyParquet(output, staged.flat(), hasTypes)
      : request.format === "csv" && (yield* unifyCsv(staged.flat()));
    const rewrite = (changes: object): Effect.Effect<unknown, HibanaError> =>
      request.runJob(saveSink({ ...code, export: "rewrite" }, { ...options, ...changes }));
    const parts = unified ? yield* refit(staged, unified, rewrite) : staged;
    const packed = plain.compression && !isParquet ? compressedExtension[plain.compression] : "";
    const suffix = `${mode === "append" ? `-${jobId}` : ""}${writer.extension}${packed}`;
    yield* commit(
      parts.flatMap((files, partition) =>
        files.map(({ path, folder }) => ({ path, target: `${folder}${partName(partition)}${suffix}` })),
      ),
    );
  }).pipe(Effect.scoped);
}

function partName(partition: number): string {
  return `part-${String(partition).padStart(5, "0")}`;
}
