import {
  type FileEntry,
  type FileStore,
  type HibanaError,
  type SaveRequest,
  type SaveResult,
  type Transaction,
  transact,
  UsageError,
} from "@hibana/core";
import { saveSink } from "@hibana/task";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { sharedSaveOptions } from "../options.ts";
import { compressedExtension, relativeTo } from "../paths.ts";
import { onDriver } from "../read/bytes.ts";
import type { Split } from "../read/split.ts";
import { complete } from "../settle.ts";
import type { TaskOutput } from "../write/parts.ts";
import type { SavePlan, StagedFile } from "../write/staging.ts";
import { type NewPart, openCommitter } from "./committer.ts";
import { type Catalog, checkOptions, importsOf, loadFormat, orUsageError } from "./formats.ts";
import { reachOf } from "./layout.ts";
import { filesBelow } from "./listing.ts";
import { checkListed, checkOwnInput, replacedBy } from "./replace.ts";
import { folderSpelling, tableFacts } from "./table-output.ts";
import { locate, patient } from "./volume.ts";

const DESCRIBED_PARTS = 64;

/** Each partition's files, in order. */
type Parts = ReadonlyArray<readonly StagedFile[]>;

function checkPartitionFields(outputs: readonly TaskOutput[]): Effect.Effect<void, UsageError> {
  const written = outputs.filter(({ files }) => files.length > 0);
  const field = written[0]?.unseenFields.find((name) => written.every((output) => output.unseenFields.includes(name)));
  if (field === undefined) return Effect.void;
  return new UsageError({ message: `No record has the field "${field}", which "partitionBy" names.` });
}

/** A table's columns change over time, so its latest parts say what they are now. */
function newest(splits: readonly Split[]): FileEntry[] {
  const files = splits.map(({ file }) => file).filter(({ size }) => size > 0);
  return files
    .reverse()
    .sort((a, b) => (b.modified ?? 0) - (a.modified ?? 0))
    .slice(0, DESCRIBED_PARTS);
}

/** Names sort in the records' order. `isCut` says that a partition may have several files in one folder. */
function named(parts: Parts, isCut: boolean, ending: string, folderOf: (folder: string) => string): NewPart[] {
  const most = parts.reduce((count, files) => Math.max(count, files.length), 0);
  const padded = (number: number, below = 0): string => String(number).padStart(Math.max(5, String(below).length), "0");
  return parts.flatMap((files, partition) =>
    [...Map.groupBy(files, ({ folder }) => folder).values()].flatMap((pieces) =>
      pieces.map(({ path, folder }, piece) => ({
        path,
        folder: folderOf(folder),
        name: `part-${padded(partition)}`,
        ending: isCut ? `-${padded(piece, most)}${ending}` : ending,
      })),
    ),
  );
}

function open(
  catalog: Catalog,
  request: SaveRequest,
): Effect.Effect<Transaction<TaskOutput, SaveResult>, HibanaError, Scope.Scope> {
  return Effect.gen(function* () {
    const [format, forTasks] = yield* loadFormat(catalog, request.format, "write");
    yield* checkOptions(request.options, { ...sharedSaveOptions, ...format.saveOptions });
    const { mode = "error", schema, replace: _, ...plain } = request.options;
    const partitionBy = [plain.partitionBy ?? []].flat();
    const replace = yield* replacedBy(request, partitionBy);
    const prepared = yield* orUsageError(() => format.prepare?.({ ...plain, partitionBy, schema }));
    const options = { ...plain, partitionBy, ...prepared };
    const spec = { ...(yield* locate(catalog.stores, request.dir)), mode, partitionBy, replace };
    const committer = yield* openCommitter(spec, catalog.stores);
    yield* checkOwnInput(request, spec);
    const output = { ...spec, volume: patient(spec.volume) };
    const code = { module: "@hibana/io/write/parts", imports: importsOf(forTasks, [spec.volume.ref]) };
    const sources = request.sourceTypes && (yield* request.sourceTypes);
    const plan: SavePlan = { ...forTasks, staging: committer.staging, options: { ...options, sources } };

    /** Has the parts that lack the output's columns written again. */
    const unify = (parts: Parts, staying: readonly Split[]): Effect.Effect<Parts, HibanaError> =>
      Effect.gen(function* () {
        const { unifier } = format;
        if (!unifier) return parts;
        const { describe } = unifier;
        const files = newest(describe && parts.flat().length > 0 ? staying : []);
        const [file] = files;
        const read = (store: FileStore): unknown =>
          describe &&
          complete(
            describe(
              files.map((one) => onDriver(store, one)),
              options,
            ),
          );
        const kept = file && { path: file.path, detail: yield* output.volume.use("add parts beside", file.path, read) };
        const details = parts.flat().map(({ detail }) => detail);
        const unified = yield* orUsageError(() => unifier.unify(details, options, kept));
        const misfits = parts.map((files) => files.filter(({ detail }) => !unified.fits(detail)));
        if (misfits.flat().length === 0) return parts;
        const refit: SavePlan = { ...plan, options: { ...options, ...unified.options }, misfits };
        const copies = yield* request.runJob<StagedFile[][]>(saveSink({ ...code, export: "rewrite" }, refit));
        return parts.map((files, index) => {
          const rewritten = copies[index].values();
          return files.flatMap((file) => (unified.fits(file.detail) ? file : (rewritten.next().value as StagedFile[])));
        });
      });

    const commit = (outputs: readonly TaskOutput[]): Effect.Effect<SaveResult, HibanaError> =>
      Effect.gen(function* () {
        const written = { path: output.path, format, options: { ...options, schema }, outputs };
        const staged = outputs.map(({ files }) => files);
        const spelled = (folderOf: (folder: string) => string): Set<string> =>
          new Set([...new Set(staged.flat().map(({ folder }) => folder))].map(folderOf));
        yield* checkPartitionFields(outputs);
        yield* checkListed(output, spelled(String));
        const packed = plain.compression && !format.ownsCompression ? compressedExtension[plain.compression] : "";
        const isCut = plain.maxRecordsPerFile !== undefined || plain.maxBytesPerFile !== undefined;
        let parts: Parts = staged;
        const fitIn = Effect.gen(function* () {
          const keepsFiles = mode === "append" || (mode === "overwrite" && replace !== "all");
          const existing = keepsFiles ? yield* filesBelow(output) : [];
          const folderOf = folderSpelling(written, existing);
          const { replaces } = reachOf(output, spelled(folderOf));
          const staying = existing.filter(({ file }) => !replaces(relativeTo(output.path, file.path)));
          const table = yield* orUsageError(() => tableFacts(written, staying));
          parts = yield* unify(staged, staying);
          return { table, files: named(parts, isCut, (format.extension ?? "") + packed, folderOf) };
        });
        const paths = yield* committer.commit(spelled(folderSpelling(written, [])), fitIn);
        const total = (measure: "records" | "bytes"): number =>
          parts.flat().reduce((sum, file) => sum + file[measure], 0);
        return { files: paths.sort(), records: total("records"), bytes: total("bytes") };
      });

    return { sink: saveSink({ ...code, export: "write" }, plan, request.args), commit };
  });
}

export function save(catalog: Catalog, request: SaveRequest): Effect.Effect<SaveResult, HibanaError> {
  return transact(request.runJob, open(catalog, request));
}
