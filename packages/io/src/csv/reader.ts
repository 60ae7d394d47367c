import type { CsvOptions } from "@hibana/core";
import { type Cursor, PermanentError } from "@hibana/task";
import { recordFromCells } from "../fields.ts";
import { LF, linesOf } from "../read/blocks.ts";
import { storedRange } from "../read/bytes.ts";
import { contentDecoder } from "../read/content.ts";
import { BLANK, type Locate } from "../read/records.ts";
import type { OpenSplit } from "../read/split.ts";
import { countBreaks, type TextBlock, TextBlocks } from "../read/text-blocks.ts";
import { type Grammar, type Spelling, WHOLE_BLOCK } from "../scan/grammar.ts";
import { readDemanded } from "../scan/read.ts";
import { Refusal } from "../schema.ts";
import { cellsOf, cellWriter, isBlank, parseCells, SPACE_BEFORE_QUOTE } from "./cells.ts";
import type { Escaping } from "./formulas.ts";
import { escapingOf, fitsWidth, type Layout, layoutOf, type Unescape, unescaperOf } from "./layout.ts";
import { canScanRows, rowLearner } from "./row-scanner.ts";
import { type Dialect, type RawRecord, RecordBreaks, rawRecords, State, stateAt } from "./scanner.ts";

const MALFORMED = new Refusal(
  `a quoted field is not closed, or text follows its closing quote. If quotes are text in this file, set "quote" to false`,
);
const BACKSLASHED = new Refusal(
  `a backslash does not escape a quote in CSV. If it does in this file, as Spark writes by default, set "escape" to "\\\\"`,
);
const REPEATED_HEADER = new Refusal("the row repeats the header");

interface RecordText {
  readonly text: string;
  /** Within its block, counted from 0. */
  readonly line: number;
}

function malformed(text: string, dialect: Dialect): Refusal {
  return !dialect.escape && text.includes('\\"') ? BACKSLASHED : MALFORMED;
}

function sourcesOf({ bytes }: TextBlock, dialect: Dialect, encoding: string): RecordText[] {
  const decode = contentDecoder(encoding);
  let line = 0;
  return Array.from(rawRecords(bytes, dialect), (raw) => {
    const source = { text: decode(raw.bytes) ?? "", line };
    line += 1 + countBreaks(raw.bytes);
    return source;
  });
}

/** Parses a block in one call, unless its quotes are malformed or its line ends mixed. */
function parseBlock({ text }: TextBlock, dialect: Dialect): string[][] | undefined {
  const newline = text.includes("\r") ? "\r\n" : "\n";
  if (newline === "\r\n" && /\r(?!\n)|(?<!\r)\n/.test(text)) return undefined;
  const table = parseCells(text.endsWith(newline) ? text : text + newline, dialect, newline);
  table?.pop();
  return table;
}

/** Tabs and bars are often written with no quoting at all. Commas and semicolons are too common in text for that. */
function mayHaveNoQuoting({ options, file, escaping }: OpenSplit<CsvOptions>, { delimiter }: Dialect): boolean {
  const isKnown = options.quote !== undefined || options.escape !== undefined || escaping !== undefined;
  return !isKnown && (!",;".includes(delimiter) || /\.tsv\b/i.test(file.path));
}

/** Whether a record would be several whole rows of the table, were its quotes text. A short row between hides nothing. */
function isAlsoRows(record: string, { dialect, names }: Layout): boolean {
  const rows = linesOf(record).flatMap((line) => (line === "" ? [] : [line.split(dialect.delimiter)]));
  const width = (names ?? rows[0] ?? []).length;
  const whole = rows.filter((cells) => fitsWidth(cells, width)).length;
  return whole > 1 && (width > 1 || whole === rows.length);
}

function recordMaker({
  names,
  dialect: { delimiter, quote },
  headerText,
  isSpaced,
}: Layout): (cells: string[], source: () => string) => unknown {
  const build = names && recordFromCells(names);
  // The writer quotes a record that equals the header. If the names need quotes anyway, the two look the same.
  const isHeaderDistinct = names?.map(cellWriter(delimiter, true)).some((cell) => cell[0] !== '"');
  return (cells, source) => {
    const looksEmpty = !(cells[0].charCodeAt(0) > 32) && cells.every((cell) => cell.trim() === "");
    if (looksEmpty && isBlank(source(), delimiter)) return BLANK;
    if (!names || !build) return cells;
    for (let index = 1; isSpaced && index < cells.length; index++) {
      if (quote && cells[index].startsWith(` ${quote}`)) return new Refusal(SPACE_BEFORE_QUOTE);
      if (cells[index][0] === " ") cells[index] = cells[index].slice(1);
    }
    if (!fitsWidth(cells, names.length))
      return new Refusal(`expected ${names.length} fields, but found ${cells.length}`);
    // Trimming also drops the BOM that files joined end to end have before each header.
    const mayRepeat = isHeaderDistinct && names.length > 1 && cells[1] === names[1];
    return mayRepeat && source().trim() === headerText?.trim() ? REPEATED_HEADER : build(cells);
  };
}

function spellingOf(dialect: Dialect, escaping: Escaping, unescapeCell: Unescape): Spelling {
  const marks = [dialect.quote, dialect.escape, escaping === "none" ? undefined : "'"];
  return {
    isTyped: false,
    quote: dialect.quote?.charCodeAt(0) ?? -1,
    marks: marks.flatMap((mark) => mark?.charCodeAt(0) ?? []),
    separator: LF,
    parseValues(text) {
      let sources: RawRecord[] | undefined;
      const source = (row: number): string => {
        sources ??= [...rawRecords(Buffer.from(text), dialect)];
        return sources[row].bytes.toString();
      };
      return (parseCells(text, dialect) ?? []).slice(0, -1).map(([cell], row) => unescapeCell(cell, () => source(row)));
    },
  };
}

function grammarOf(split: OpenSplit<CsvOptions>, layout: Layout, blocks: TextBlocks): Grammar {
  const { dialect } = layout;
  const makeRecord = recordMaker(layout);
  const escaping = escapingOf(split);
  const doubtsQuotes = mayHaveNoQuoting(split, dialect);
  const unescapeCell = unescaperOf(split);
  const unescaped = (cells: string[], source: () => string): string[] =>
    cells.map((cell) => unescapeCell(cell, source));
  const lazySources = (block: TextBlock): (() => RecordText[]) => {
    let sources: RecordText[] | undefined;
    return () => {
      sources ??= sourcesOf(block, dialect, split.options.encoding);
      return sources;
    };
  };
  const locate = (sources: () => RecordText[]): Locate =>
    function* (index) {
      const { line, text } = sources()[index];
      return { line: yield* blocks.lineAt(line), text };
    };

  function* emitBlock(block: TextBlock): Cursor {
    const sources = lazySources(block);
    const table = parseBlock(block, dialect) ?? sources().map(({ text }) => cellsOf(text, dialect));
    const breakCount = dialect.quote && block.text.includes(dialect.quote) ? countBreaks(block.bytes) : table.length;
    const mayJoinLines = doubtsQuotes && breakCount + Number(!/[\r\n]/.test(block.text.slice(-1))) > table.length;
    const joined = mayJoinLines && sources().find(({ text }) => isAlsoRows(text, layout));
    if (joined) {
      throw new PermanentError(
        `${split.file.path}, line ${yield* blocks.lineAt(joined.line)}: a quote may open a field that takes in the next lines, but they may also be rows of their own. Set "quote" to false if quotes are text in this file, or to '"' if they enclose fields.`,
      );
    }
    const mayBeEscaped = escaping !== "none" && block.text.includes("'");
    let row = 0;
    const source = (): string => sources()[row].text;
    const records = new Array<unknown>(table.length);
    for (; row < table.length; row++) {
      const cells = table[row];
      records[row] = cells
        ? makeRecord(mayBeEscaped ? unescaped(cells, source) : cells, source)
        : malformed(source(), dialect);
    }
    yield* split.emit(records, locate(sources));
    blocks.pass(breakCount);
  }

  return {
    key: JSON.stringify([
      dialect,
      layout.names,
      layout.headerText,
      escaping,
      split.options.escapeFormulas,
      doubtsQuotes,
    ]),
    spelling: spellingOf(dialect, escaping, unescapeCell),
    padding: LF,
    learner: rowLearner.bind(null, layout, split.needs.fields, !doubtsQuotes),
    recordEnd(bytes, start) {
      const end = new RecordBreaks(dialect).first(bytes, start);
      return end < 0 ? bytes.length : end;
    },
    parseRecord(text) {
      if (doubtsQuotes && isAlsoRows(text, layout)) return WHOLE_BLOCK;
      const cells = cellsOf(text, dialect);
      const source = (): string => text;
      return cells ? makeRecord(unescaped(cells, source), source) : malformed(text, dialect);
    },
    emitBlock,
    locate: (block) => locate(lazySources(block)),
  };
}

export function* readCsv(split: OpenSplit<CsvOptions>): Cursor {
  const layout = yield* layoutOf(split);
  const { dialect, dataStart, names } = layout;
  split.declareTypes(([name, ...deeper]) => (deeper.length === 0 && names?.includes(name) ? "string" : undefined));
  if (split.end < dataStart) return;
  const midRecord = split.start > 0 && split.start >= dataStart;
  const lookBack = {
    dialect,
    dataStart,
    maxRecordSize: split.options.limit.bytes,
    read: storedRange.bind(null, split),
  };
  const breaks = new RecordBreaks(dialect, midRecord ? yield* stateAt(split.start, lookBack) : State.fieldStart);
  const blocks = yield* TextBlocks.open(split, { start: midRecord ? split.start : dataStart, midRecord, breaks });
  // An array can have no path, and the error for that shows all of it.
  const canScan = canScanRows(layout, escapingOf(split)) && (!!names || split.options.pathField === undefined);
  yield* readDemanded(split, blocks, grammarOf(split, layout, blocks), canScan);
}
