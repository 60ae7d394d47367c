import { rows } from "@hibana/records";
import type { Cursor } from "@hibana/task";
import { recordFromCells } from "../fields.ts";
import { BlockReader } from "../read/blocks.ts";
import type { OpenFile } from "../read/bytes.ts";
import { unpackedChunks } from "../read/content.ts";
import { cellsOf, quoted } from "./cells.ts";
import { unescapeFormula } from "./formulas.ts";
import { RecordBreaks, rawRecords, standardDialect } from "./scanner.ts";
import type { CsvPartOptions, StagedCsv } from "./writer.ts";

/** Reads back what the writer staged. Unlike the reader, it takes short rows, and tells null from empty text. */
export function* readStaged(source: OpenFile, { names = [] }: StagedCsv, options: CsvPartOptions): Cursor {
  const { delimiter = ",", compression, escapeFormulas = true } = options;
  const dialect = standardDialect(delimiter);
  const build = recordFromCells(names);

  function recordOf(line: string): unknown {
    let at = 0;
    const values = cellsOf(line, dialect)?.map((cell) => {
      const isQuoted = line[at] === '"';
      at += (isQuoted ? quoted(cell) : cell).length + 1;
      if (!isQuoted) return cell || null;
      return unescapeFormula(cell, escapeFormulas ? "runnable" : "none");
    });
    return build(values ?? []);
  }

  const whole = { start: 0, end: Infinity, midRecord: false, maxRecordSize: Infinity };
  const chunks = yield* unpackedChunks(source, compression);
  const blocks = new BlockReader(chunks, { ...whole, breaks: new RecordBreaks(dialect) });
  let headers = options.header === false ? 0 : 1;
  for (let block = yield* blocks.next(); block; block = yield* blocks.next()) {
    const records = rawRecords(block, dialect)
      .drop(headers)
      .map(({ bytes }) => recordOf(bytes.toString()))
      .toArray();
    headers = 0;
    if (records.length > 0) yield rows(records);
  }
}
