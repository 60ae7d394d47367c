import { type FileStore, type HibanaError, type SaveRequest, UsageError } from "@hibana/core";
import { saveSink } from "@hibana/task";
import * as Effect from "effect/Effect";
import { sharedSaveOptions } from "../options.ts";
import { childOf, compressedExtension, parentOf } from "../paths.ts";
import { onDriver } from "../read/bytes.ts";
import { complete } from "../settle.ts";
import type { TaskOutput } from "../write/parts.ts";
import type { SavePlan, StagedFile } from "../write/staging.ts";
import { openCommitter } from "./committer.ts";
import { type Catalog, checkOptions, importsOf, loadFormat, orUsageError } from "./formats.ts";
import { SUCCESS } from "./journal.ts";
import { filesBelow } from "./listing.ts";
import { folderSpelling, tableFacts } from "./table-output.ts";
import { locate, writeText } from "./volume.ts";
import { withManifests } from "./with-manifests.ts";

function checkPartitionFields(outputs: readonly TaskOutput[]): Effect.Effect<void, UsageError> {
  const written = outputs.filter(({ files }) => files.length > 0);
  const field = written[0]?.unseenFields.find((name) => written.every((output) => output.unseenFields.includes(name)));
  if (field === undefined) return Effect.void;
  return new UsageError({ message: `No record has the field "${field}", which "partitionBy" names.` });
}

export function save(catalog: Catalog, request: SaveRequest): Effect.Effect<void, HibanaError> {
  return Effect.gen(function* () {
    const [format, forTasks] = yield* loadFormat(catalog, request.format, "write");
    yield* checkOptions(request.options, { ...sharedSaveOptions, ...format.saveOptions });
    const { mode = "error", schema, ...plain } = request.options;
    const partitionBy = [plain.partitionBy ?? []].flat();
    const prepared = yield* orUsageError(() => format.prepare?.({ ...plain, partitionBy, schema }));
    const options = { ...plain, partitionBy, ...prepared };
    const output = { ...(yield* locate(catalog.stores, request.dir)), mode, partitionBy };
    const { staging, jobId, commit } = yield* openCommitter(output);
    const code = { module: "@hibana/io/write/parts", imports: importsOf(forTasks, [staging.store]) };
    const plan: SavePlan = { ...forTasks, staging, options };
    const outputs = yield* request.runJob<TaskOutput>(saveSink({ ...code, export: "write" }, plan, request.args));
    yield* checkPartitionFields(outputs);
    let parts = outputs.map(({ files }) => files);
    const written = { path: output.path, format, options: { ...options, schema }, outputs };
    const mayKeep = mode === "append" || (mode === "overwrite" && partitionBy.length > 0);
    const existing = mayKeep ? yield* withManifests(catalog.stores, yield* filesBelow(output)) : [];
    const folderOf = folderSpelling(written, existing);
    const replaced = new Set(
      mode === "append" ? [] : parts.flat().map(({ folder }) => childOf(output.path, folderOf(folder))),
    );
    const staying = existing.filter(({ file }) => !replaced.has(`${parentOf(file.path)}/`));
    const table = yield* orUsageError(() => tableFacts(written, staying));
    const { unifier, extension = "", ownsCompression } = format;
    if (unifier) {
      const { describe } = unifier;
      const file = describe && (parts.flat().length > 0 ? staying : []).findLast((split) => split.file.size > 0)?.file;
      const read = (store: FileStore): unknown => file && complete(describe(onDriver(store, file), options));
      const kept = file && { path: file.path, detail: yield* output.volume.use("add parts beside", file.path, read) };
      const details = parts.flat().map(({ detail }) => detail);
      const unified = yield* orUsageError(() => unifier.unify(details, options, kept));
      const misfits = parts.map((files) => files.filter(({ detail }) => !unified.fits(detail)));
      if (misfits.flat().length > 0) {
        const refit: SavePlan = { ...plan, options: { ...options, ...unified.options }, misfits };
        const copies = yield* request.runJob<StagedFile[]>(saveSink({ ...code, export: "rewrite" }, refit));
        parts = parts.map((files, index) => [...files.filter(({ detail }) => unified.fits(detail)), ...copies[index]]);
      }
    }
    const packed = plain.compression && !ownsCompression ? compressedExtension[plain.compression] : "";
    const suffix = `${mode === "append" ? `-${jobId}` : ""}${extension}${packed}`;
    yield* commit(
      parts.flatMap((files, index) =>
        files.map(({ path, folder }) => ({
          path,
          target: `${folderOf(folder)}part-${String(index).padStart(5, "0")}${suffix}`,
        })),
      ),
    );
    if (table)
      yield* writeText(output.volume, childOf(output.path, SUCCESS), `${JSON.stringify({ hibana: 1, table })}\n`);
  }).pipe(Effect.scoped);
}
