import {
  type FileEntry,
  FileError,
  type HibanaError,
  type ReadFormat,
  type ReadRequest,
  type Settings,
  type SourceSpec,
} from "@hibana/core";
import { scanOperator } from "@hibana/task";
import * as Effect from "effect/Effect";
import { isStream } from "../read/content.ts";
import type { SourceOptions, Split } from "../read/split.ts";
import { type InputFile, listInputs } from "./listing.ts";
import { checkOptions, encodingNamed, type OptionName } from "./options.ts";
import { cut, pack, splitSize } from "./splits.ts";
import { modulesOf, type Stores } from "./volume.ts";

interface Reader {
  readonly file: string;
  readonly export: string;
  readonly options: readonly OptionName[];
  /** Whether files are decompressed and decoded, as opposed to being taken as they are stored. */
  readonly decodes: boolean;
  readonly splits: boolean;
  readonly limit: "files.maxLineSize" | "files.maxCsvRecordSize" | "files.maxWholeFileSize";
}

const RECORD_OPTIONS = ["schema", "onBadRecord", "pathField"] as const;
const lines = { export: "read", decodes: true, splits: true, limit: "files.maxLineSize" } as const;
const whole = { file: "whole-files", splits: false, limit: "files.maxWholeFileSize" } as const;

const readers: Readonly<Record<ReadFormat, Reader>> = {
  text: { ...lines, file: "text", options: ["encoding", "pathField"] },
  jsonLines: { ...lines, file: "json-lines", options: ["encoding", ...RECORD_OPTIONS] },
  csv: {
    ...lines,
    file: "csv",
    options: ["encoding", "delimiter", "header", "skipLines", "escapeFormulas", ...RECORD_OPTIONS],
    limit: "files.maxCsvRecordSize",
  },
  parquet: { ...lines, file: "parquet", options: ["columns", "timestamps", ...RECORD_OPTIONS], decodes: false },
  wholeText: { ...whole, export: "readText", options: ["encoding"], decodes: true },
  binary: { ...whole, export: "readBinary", options: [], decodes: false },
  object: { ...lines, file: "objects", options: [] },
};

const UNSUPPORTED_ARCHIVE = /\.(bz2|xz|lz4|lzo|snappy|deflate|br|zip|7z|tar|tgz|tar\.gz|xlsx?)$/i;

type Code = Pick<ReadRequest, "format" | "options" | "args">;

export function wholeSplit({ volume, file, fields }: InputFile): Split {
  return { scheme: volume.scheme, file, fields, start: 0, end: file.size };
}

export function sourceOf(config: Settings, stores: Stores, code: Code, partitions: readonly Split[][]): SourceSpec {
  const reader = readers[code.format];
  const { schema, onBadRecord, ...plain } = code.options;
  const encoding = encodingNamed(plain.encoding) ?? "utf-8";
  const splits = partitions.flat();
  // Only the stores in use travel, so that credentials go nowhere they are not needed.
  const used = Object.fromEntries(splits.map(({ scheme }) => [scheme, stores[scheme]]));
  const limit = { setting: reader.limit, bytes: config.get(reader.limit) };
  const options: SourceOptions = { ...plain, encoding, limit, stores: used };
  const waits =
    code.format === "parquet" ||
    schema !== undefined ||
    typeof onBadRecord === "function" ||
    splits.some(({ scheme, file }) => stores[scheme] !== "local" || (reader.decodes && isStream(file.path, "utf-8")));
  const module = `@hibana/io/formats/${reader.file}`;
  const imports = modulesOf(Object.values(used));
  return {
    numPartitions: partitions.length,
    compute: scanOperator({ module, export: reader.export, imports }, options, code.args, waits),
    partitionData: (partition) => partitions[partition],
  };
}

export function planRead(
  config: Settings,
  stores: Stores,
  request: ReadRequest,
): Effect.Effect<SourceSpec, HibanaError> {
  return Effect.gen(function* () {
    const reader = readers[request.format];
    yield* checkOptions(request.options, ["minPartitions", ...reader.options]);
    const files = yield* listInputs(stores, request.paths);
    const path = reader.decodes && files.find(({ file }) => UNSUPPORTED_ARCHIVE.test(file.path))?.file.path;
    if (path) {
      const message = `${path} is packed in a format that Hibana does not read. Use plain text, .gz or .zst, or read its bytes with binaryFiles.`;
      return yield* new FileError({ path, message });
    }
    const sizes = {
      minPartitions: request.options.minPartitions,
      defaultParallelism: request.defaultParallelism,
      maxPartitionBytes: config.get("files.maxPartitionBytes"),
      openCostBytes: config.get("files.openCostInBytes"),
    };
    const encoding = encodingNamed(request.options.encoding) ?? "utf-8";
    const canSplit = (file: FileEntry): boolean => reader.splits && !(reader.decodes && isStream(file.path, encoding));
    const goal = splitSize(
      files.reduce((sum, { file }) => sum + file.size, 0),
      sizes,
    );
    const splits = files
      .map(wholeSplit)
      .flatMap((split) => (canSplit(split.file) ? cut(split, goal, sizes.maxPartitionBytes) : [split]));
    return sourceOf(config, stores, request, pack(splits, sizes));
  });
}
