import { rows } from "@hibana/records";
import { type Cursor, wait } from "@hibana/task";
import { recordFromCells } from "../fields.ts";
import { BlockReader } from "../read/blocks.ts";
import { type OpenFile, storedChunks } from "../read/bytes.ts";
import { cellsOf, quoted, unescapeFormula } from "./cells.ts";
import { RecordBreaks, rawRecords } from "./scanner.ts";
import type { CsvPartOptions, Written } from "./writer.ts";

/** Reads back what the writer staged. Unlike the reader, it takes short rows, and tells null from empty text. */
export function* readStaged(source: OpenFile, { names = [] }: Written, options: CsvPartOptions): Cursor {
  const { delimiter = ",", compression, escapeFormulas = true } = options;
  const build = recordFromCells(names);

  function recordOf(line: string): unknown {
    let at = 0;
    const values = cellsOf(line, delimiter)?.map((cell) => {
      const isQuoted = line[at] === '"';
      at += (isQuoted ? quoted(cell) : cell).length + 1;
      if (!isQuoted) return cell || null;
      return escapeFormulas ? unescapeFormula(cell) : cell;
    });
    return build(values ?? []);
  }

  const stored = yield* storedChunks(source, 0, source.file.size);
  const chunks = compression
    ? (yield* wait(import("../read/decompress.ts"))).decompressed(source, stored, compression)
    : stored;
  const breaks = new RecordBreaks(delimiter);
  const blocks = new BlockReader(chunks, {
    start: 0,
    end: Infinity,
    midRecord: false,
    breaks,
    maxRecordSize: Infinity,
  });
  let headers = options.header === false ? 0 : 1;
  for (let block = yield* blocks.next(); block; block = yield* blocks.next()) {
    const records = rawRecords(block, delimiter)
      .drop(headers)
      .map(({ bytes }) => recordOf(bytes.toString()))
      .toArray();
    headers = 0;
    if (records.length > 0) yield rows(records);
  }
}
