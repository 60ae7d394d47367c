import { batchRows, type Column } from "@hibana/records";
import { cached } from "@hibana/runtime";
import { type Cursor, type Demand, PermanentError } from "@hibana/task";
import type { OpenFile } from "../read/bytes.ts";
import { Assembler } from "./assemble.ts";
import { decoding, type Extent, type Footer } from "./footer.ts";
import type { Reading } from "./from-stored.ts";
import { type Fetch, fetchRanges } from "./ranges.ts";
import type { Leaf } from "./schema.ts";
import type { ColumnMetaData, FileMetaData } from "./thrift.ts";
import type { Struct } from "./types.ts";

/** parquet-mr once left a dictionary's header out of a chunk's size. */
const UNCOUNTED_HEADER_BYTES = 100;

/** From a remote store, the next row group is fetched while one of up to this size is decoded. */
const MAX_AHEAD_BYTES = 16 * 1024 * 1024;

export type RowGroup = FileMetaData["field_4"][number];

export interface Selection {
  readonly within: Extent;
  readonly table: Struct;
  readonly fields: Demand;
  readonly reading: Reading;
  readonly groups: ReadonlySet<RowGroup>;
  emit(records: Column, rowsBefore: number): Cursor;
}

function startOf({ field_9: data, field_11: dictionary }: ColumnMetaData): number {
  return Number(dictionary && (dictionary < data || !data) ? dictionary : data);
}

/** Each split of a file asks for all of them. */
const middles = new WeakMap<RowGroup, number>();

export function middleOf(group: RowGroup): number {
  return cached(middles, group, ({ field_1: columns }) => {
    const first = columns.find((column) => column.field_3)?.field_3;
    const bytes = columns.reduce((sum, column) => sum + Number(column.field_3?.field_7 ?? 0), 0);
    return (first ? startOf(first) : 0) + Math.floor(bytes / 2);
  });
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
export function* readGroups(source: OpenFile, { root, metadata }: Footer, selection: Selection): Cursor {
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
    .filter(({ group }) => group.field_3 > 0n && selection.groups.has(group));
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
