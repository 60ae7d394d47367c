import { batchRows, type Column } from "@hibana/records";
import { cached } from "@hibana/runtime";
import { type Cursor, type Demand, type DescribeColumn, type FieldPath, PermanentError } from "@hibana/task";
import { folderValue } from "../hive.ts";
import type { OpenFile } from "../read/bytes.ts";
import type { OpenSplit } from "../read/split.ts";
import { Assembler } from "./assemble.ts";
import { decoding, type Extent, type Footer, readFooter } from "./footer.ts";
import { type Reading, typeRead } from "./from-stored.ts";
import { type Fetch, fetchRanges } from "./ranges.ts";
import type { Leaf } from "./schema.ts";
import { factsAt } from "./statistics.ts";
import type { ReadAs } from "./survey.ts";
import type { ColumnMetaData, FileMetaData } from "./thrift.ts";
import type { Struct, Type } from "./types.ts";

/** parquet-mr once left a dictionary's header out of a chunk's size. */
const UNCOUNTED_HEADER_BYTES = 100;

/** From a remote store, the next row group is fetched while one of up to this size is decoded. */
const MAX_AHEAD_BYTES = 16 * 1024 * 1024;

type RowGroup = FileMetaData["field_4"][number];

interface Selection {
  readonly within: Extent;
  readonly table: Struct;
  readonly fields: Demand;
  readonly reading: Reading;
  reads(group: RowGroup): boolean;
  emit(records: Column, rowsBefore: number): Cursor;
}

function startOf({ field_9: data, field_11: dictionary }: ColumnMetaData): number {
  return Number(dictionary && (dictionary < data || !data) ? dictionary : data);
}

function middleOf({ field_1: columns }: RowGroup): number {
  const chunks = columns.flatMap((column) => column.field_3 ?? []);
  const bytes = chunks.reduce((sum, chunk) => sum + Number(chunk.field_7), 0);
  return (chunks.length > 0 ? startOf(chunks[0]) : 0) + Math.floor(bytes / 2);
}

function chunkOf({ field_1: columns }: RowGroup, { name, stored }: Leaf, size: number): ColumnMetaData {
  const { field_1: elsewhere, field_3: chunk, field_8: encryption } = columns[stored.index];
  if (encryption) throw new PermanentError(`Its column "${name}" is encrypted. Leave it out with "columns".`);
  if (elsewhere?.length) throw new PermanentError("It only describes other files. Read those.");
  if (chunk && startOf(chunk) >= 0 && chunk.field_7 >= 0n && startOf(chunk) + Number(chunk.field_7) <= size)
    return chunk;
  throw new Error(`its column "${name}" lies outside it`);
}

/** Holds the demanded chunks of one row group as they are stored, and decodes them a page at a time. */
function* readGroups(source: OpenFile, { root, metadata }: Footer, selection: Selection): Cursor {
  const [start, end] = selection.within;
  const assembler = new Assembler(selection.reading);
  const assemble = decoding(source, () => assembler.struct(root, selection.table, selection.fields, ""));
  const { leaves } = assembler;
  function nextBatch(most: number): Column {
    let length = most;
    assembler.memory.reset();
    for (const leaf of leaves) length = Math.min(length, leaf.available());
    for (const leaf of leaves) leaf.advance(length, assembler.memory);
    return assemble(length);
  }
  function fetchGroup(group: RowGroup): [ColumnMetaData[], Fetch] {
    const chunks = decoding(source, () => leaves.map(({ leaf }) => chunkOf(group, leaf, end - start)));
    const ranges = chunks.map((chunk): Extent => {
      const first = start + startOf(chunk);
      return [first, Math.min(end, first + Number(chunk.field_7) + UNCOUNTED_HEADER_BYTES)];
    });
    return [chunks, fetchRanges(source, ranges)];
  }
  // A job that uses only some fields makes few objects of them, so it gains from longer batches.
  const scale = selection.fields === true ? 1 : 64;
  let rows = 0;
  const groups = metadata.field_4
    .map((group) => {
      const firstRow = rows;
      rows += Number(group.field_3);
      return { group, firstRow, endRow: rows };
    })
    .filter(({ group }) => group.field_3 > 0n && selection.reads(group));
  let ahead: ReturnType<typeof fetchGroup> | undefined;
  for (const [index, { group, firstRow, endRow }] of groups.entries()) {
    const [chunks, fetch] = ahead ?? fetchGroup(group);
    for (const [at, bytes] of (yield* fetch.ranges()).entries()) leaves[at].open(bytes, chunks[at]);
    const bytesOf = (size: "field_6" | "field_7"): number =>
      chunks.reduce((sum, chunk) => sum + Number(chunk[size]), 0);
    const readsAhead = fetch.isRemote && index + 1 < groups.length && bytesOf("field_7") <= MAX_AHEAD_BYTES;
    ahead = readsAhead ? fetchGroup(groups[index + 1].group) : undefined;
    const step = scale * batchRows((Math.min(scale, 16) * bytesOf("field_6")) / (endRow - firstRow));
    for (let row = firstRow; row < endRow; ) {
      const records = decoding(source, () => nextBatch(Math.min(step, endRow - row)));
      yield* selection.emit(records, row);
      row += records.length;
    }
    fetch.release();
  }
  for (const held of [...leaves, assembler.memory]) held.close();
}

function typeAt(table: Type | undefined, [name, ...rest]: FieldPath): Type | undefined {
  if (name === undefined) return table;
  return table?.kind === "struct" ? typeAt(table.fields.find(([own]) => own === name)?.[1], rest) : undefined;
}

/** Reads the row groups whose middles lie in the split, unless their statistics rule them out. */
export function* readSplit(split: OpenSplit<ReadAs>): Cursor {
  const { file, options, start, end, emit } = split;
  const footer = yield* readFooter(split);
  const { root, metadata } = footer;
  const reading = { decimals: options.decimals, timestamps: options.timestamps, metadata };
  // A folder gives a field only to the files that lack it.
  const absent = split.fields.filter(([name]) => !root.children.some((child) => child.name === name));
  const folders = new Map(absent.toReversed().map((field) => [field[0], folderValue(field)]));
  const { fields } = options.table ?? (root.type as Struct);
  const table: Struct = { kind: "struct", fields: fields.filter(([name]) => !folders.has(name)) };
  split.declareTypes((path) => {
    const type = typeAt(table, path);
    return type && typeRead(type, reading);
  });
  const readers = new Map<string, ReturnType<typeof factsAt>>();
  const describe =
    ({ field_1: columns }: RowGroup): DescribeColumn =>
    (path) => {
      const isFolder = path.length === 1 && folders.has(path[0]) && (options.columns?.includes(path[0]) ?? true);
      if (isFolder) return { values: [folders.get(path[0])] };
      const facts = cached(readers, JSON.stringify(path), () => factsAt(root, table, path, reading));
      return facts(({ stored }) => columns[stored.index]?.field_3);
    };
  function reads(group: RowGroup): boolean {
    const middle = middleOf(group);
    const isOwn = middle >= start && (middle < end || end === file.size);
    return isOwn && !split.skips(Number(group.field_3), describe(group));
  }
  const demand = split.needs.fields;
  yield* readGroups(split, footer, { within: [0, file.size], table, fields: demand, reading, reads, emit });
}

/** Reads a file that a task has staged. Decimals are text, unless the table wants a double. */
export function* readStaged(source: OpenFile, within: Extent, table: Struct, emit: Selection["emit"]): Cursor {
  const footer = yield* readFooter(source, within);
  const reading = { decimals: "string", metadata: footer.metadata } as const;
  yield* readGroups(source, footer, { within, table, fields: true, reading, reads: () => true, emit });
}
