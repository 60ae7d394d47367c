import { FileError, type HibanaError, type ReadRequest, type SourceSpec } from "@hibana/core";
import { scanOperator } from "@hibana/task";
import * as Effect from "effect/Effect";
import type { Survey } from "../format.ts";
import { encodingNamed, listingOptions, readCompression, sharedReadOptions } from "../options.ts";
import { parentOf } from "../paths.ts";
import { isStream } from "../read/content.ts";
import type { ReadPlan } from "../read/operator.ts";
import { skimmableBytes } from "../read/skim.ts";
import type { Split } from "../read/split.ts";
import { folderRules, givenNames, OwnFields } from "./folder-rules.ts";
import { type Catalog, checkOptions, importsOf, type LoadedFormat, loadFormat } from "./formats.ts";
import { inputsOf } from "./inputs.ts";
import { narrowing } from "./narrow.ts";
import { partitionsOf } from "./splits.ts";
import { surveyFiles } from "./survey.ts";
import { UnlistedFolders } from "./unlisted.ts";

const UNSUPPORTED_ARCHIVE = /\.(xz|lz4|lzo|snappy|deflate|br|zip|7z|tar|tgz|tar\.gz|xlsx?)$/i;

/** Their records have no columns, so a job that reads them is not planned. */
const NOT_TABLES: ReadonlySet<string> = new Set(["text", "object", "wholeText", "binary"]);

export function sourceOf(
  { config, stores }: Catalog,
  [format, forTasks]: LoadedFormat,
  partitions: readonly Split[][],
  request?: ReadRequest,
  survey?: Survey,
): SourceSpec {
  const { schema, onBadRecord, encoding, modifiedAfter: _, ...plain } = request?.options ?? {};
  const splits = partitions.flat();
  // Only the stores in use travel, so that credentials go nowhere they are not needed.
  const used = Object.fromEntries(splits.map(({ scheme }) => [scheme, stores[scheme]]));
  const setting = format.limit ?? "files.maxLineSize";
  const limit = { setting, bytes: config.get(setting) as number };
  const options = { ...plain, ...survey?.options, encoding: encodingNamed(encoding) ?? "utf-8", limit };
  const isCheapToCut = ({ scheme, file }: Split): boolean =>
    stores[scheme] === "local" && !isStream(file.path, options);
  const skimBytes = format.skimmable && splits.every(isCheapToCut) ? skimmableBytes(partitions) : undefined;
  const scansAll = config.get("optimizer.textScanSize") === 0;
  const plan: ReadPlan = { ...forTasks, stores: used, options, columnTypes: survey?.columnTypes, skimBytes, scansAll };
  const isAsync = ({ scheme, file }: Split): boolean =>
    stores[scheme] !== "local" || (!format.ownsCompression && isStream(file.path, { ...options, encoding: "utf-8" }));
  const waits = format.waits || schema !== undefined || typeof onBadRecord === "function" || splits.some(isAsync);
  const code = { module: "@hibana/io/read/operator", export: "read", imports: importsOf(plan, Object.values(used)) };
  return {
    numPartitions: partitions.length,
    compute: scanOperator(code, plan, request?.args, waits),
    partitionData: (partition) => partitions[partition],
    bytes: splits.reduce((sum, { start, end }) => sum + end - start, 0),
    folders: [...new Set(splits.map(({ file }) => parentOf(file.path)))],
  };
}

export function planRead(catalog: Catalog, request: ReadRequest): Effect.Effect<SourceSpec, HibanaError> {
  return Effect.gen(function* () {
    const loaded = yield* loadFormat(catalog, request.format, "read");
    const [{ sharedOptions = Object.keys(sharedReadOptions), readOptions, splittable, ownsCompression }] = loaded;
    const shared = Object.fromEntries(sharedOptions.map((name) => [name, sharedReadOptions[name]]));
    if (!ownsCompression) shared.compression = readCompression;
    yield* checkOptions(request.options, { ...listingOptions, ...shared, ...readOptions });
    const { modifiedAfter } = request.options;
    const typesFolders = !!loaded[0].typesFolders && request.options.folderTypes !== false;
    const names = givenNames(request.format, request.options);
    const unlisted = names && request.filter ? new UnlistedFolders(request.filter, names) : undefined;
    const files = yield* inputsOf(catalog.stores, request.paths, {
      modifiedAfter,
      mayGrow: !ownsCompression,
      typesFolders,
      ...(unlisted && { enters: unlisted.enters }),
    });
    const { compression } = request.options;
    const path =
      !ownsCompression && !compression && files.find(({ file }) => UNSUPPORTED_ARCHIVE.test(file.path))?.file.path;
    if (path) {
      const message = `${path} is packed in a format that Hibana does not read. Use plain text, .gz, .zst or .bz2, or read its bytes with binaryFiles.`;
      return yield* new FileError({ path, message });
    }
    const encoding = encodingNamed(request.options.encoding) ?? "utf-8";
    const canCut = ({ file }: Split): boolean =>
      !!splittable && (ownsCompression || !isStream(file.path, { encoding, compression }));
    const survey = yield* surveyFiles(catalog.stores, loaded[0], files, request);
    const partitions = partitionsOf(files, canCut, catalog.config, request);
    const source = sourceOf(catalog, loaded, partitions, request, survey);
    if (unlisted?.isEmpty === false && files.length === 0)
      return yield* planRead(catalog, { ...request, filter: undefined });
    if (request.format === "text" && request.options.pathField === undefined) {
      const bytes = files.reduce((sum, { file }) => sum + file.size, 0);
      return { ...source, hasLines: bytes >= catalog.config.get("optimizer.textScanSize") };
    }
    if (NOT_TABLES.has(request.format)) return source;
    const ownFields = names ?? survey.ownFields;
    const rules = folderRules(files, request.options, { ...survey, ...(ownFields && { ownFields }) });
    const own = new OwnFields(loaded[0], source.compute.options as ReadPlan, ownFields !== undefined);
    const narrow = narrowing(source.compute, partitions, rules, own, request.options);
    return { ...source, narrow, isPartial: unlisted?.isEmpty === false };
  });
}
