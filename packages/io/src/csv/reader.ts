import type { CsvOptions } from "@hibana/core";
import type { Cursor } from "@hibana/task";
import { recordFromCells } from "../fields.ts";
import { storedRange } from "../read/bytes.ts";
import { contentDecoder } from "../read/content.ts";
import { BLANK } from "../read/records.ts";
import type { OpenSplit } from "../read/split.ts";
import { countBreaks, type TextBlock, TextBlocks } from "../read/text-blocks.ts";
import { Refusal } from "../schema.ts";
import { cellsOf, cellWriter, isBlank, parseCells, SPACE_BEFORE_QUOTE, unescapeFormula } from "./cells.ts";
import { fitsWidth, type Layout, layoutOf } from "./layout.ts";
import { RecordBreaks, rawRecords, State, stateAt } from "./scanner.ts";

const MALFORMED = new Refusal("a quoted field is not closed, or text follows its closing quote");
const BACKSLASHED = new Refusal(
  `a backslash does not escape a quote in CSV: save the file with doubled quotes (in Spark, set "escape" to '"')`,
);
const REPEATED_HEADER = new Refusal("the row repeats the header");

interface RecordText {
  readonly text: string;
  /** Within its block, counted from 0. */
  readonly line: number;
}

function malformed({ text }: RecordText): Refusal {
  return text.includes('\\"') ? BACKSLASHED : MALFORMED;
}

function sourcesOf({ bytes }: TextBlock, delimiter: string, encoding: string): RecordText[] {
  const decode = contentDecoder(encoding);
  let line = 0;
  return Array.from(rawRecords(bytes, delimiter), (raw) => {
    const source = { text: decode(raw.bytes) ?? "", line };
    line += 1 + countBreaks(raw.bytes);
    return source;
  });
}

/** Parses a block in one call, unless its quotes are malformed or its line ends mixed. */
function parseBlock({ text }: TextBlock, delimiter: string): string[][] | undefined {
  const newline = text.includes("\r") ? "\r\n" : "\n";
  if (newline === "\r\n" && /\r(?!\n)|(?<!\r)\n/.test(text)) return undefined;
  const table = parseCells(text.endsWith(newline) ? text : text + newline, delimiter, newline);
  table?.pop();
  return table;
}

function recordMaker({
  names,
  delimiter,
  headerText,
  isSpaced,
}: Layout): (cells: string[], source: () => RecordText) => unknown {
  const build = names && recordFromCells(names);
  // The writer quotes a record that equals the header. If the names need quotes anyway, the two look the same.
  const isHeaderDistinct = names?.map(cellWriter(delimiter, true)).some((cell) => cell[0] !== '"');
  return (cells, source) => {
    const looksEmpty = !(cells[0].charCodeAt(0) > 32) && cells.every((cell) => cell.trim() === "");
    if (looksEmpty && isBlank(source().text, delimiter)) return BLANK;
    if (!names || !build) return cells;
    for (let index = 1; isSpaced && index < cells.length; index++) {
      if (cells[index].startsWith(' "')) return new Refusal(SPACE_BEFORE_QUOTE);
      if (cells[index][0] === " ") cells[index] = cells[index].slice(1);
    }
    if (!fitsWidth(cells, names.length))
      return new Refusal(`expected ${names.length} fields, but found ${cells.length}`);
    // Trimming also drops the BOM that files joined end to end have before each header.
    const mayRepeat = isHeaderDistinct && names.length > 1 && cells[1] === names[1];
    return mayRepeat && source().text.trim() === headerText?.trim() ? REPEATED_HEADER : build(cells);
  };
}

export function* readCsv(split: OpenSplit<CsvOptions>): Cursor {
  const { options } = split;
  const layout = yield* layoutOf(split);
  const { delimiter, dataStart } = layout;
  if (split.end < dataStart) return;
  const midRecord = split.start > 0 && split.start >= dataStart;
  const lookBack = { delimiter, dataStart, maxRecordSize: options.limit.bytes, read: storedRange.bind(null, split) };
  const breaks = new RecordBreaks(delimiter, midRecord ? yield* stateAt(split.start, lookBack) : State.fieldStart);
  const blocks = yield* TextBlocks.open(split, { start: midRecord ? split.start : dataStart, midRecord, breaks });
  const makeRecord = recordMaker(layout);
  for (let next = yield* blocks.next(); next; next = yield* blocks.next()) {
    const block = next;
    let cached: RecordText[] | undefined;
    const sources = (): RecordText[] => {
      cached ??= sourcesOf(block, delimiter, options.encoding);
      return cached;
    };
    const table = parseBlock(block, delimiter) ?? sources().map(({ text }) => cellsOf(text, delimiter));
    const mayBeEscaped = options.escapeFormulas !== false && block.text.includes("'");
    let row = 0;
    const source = (): RecordText => sources()[row];
    const records = new Array<unknown>(table.length);
    for (; row < table.length; row++) {
      const cells = table[row];
      records[row] = cells
        ? makeRecord(mayBeEscaped ? cells.map(unescapeFormula) : cells, source)
        : malformed(source());
    }
    yield* split.emit(records, function* (index) {
      const { line, text } = sources()[index];
      return { line: yield* blocks.lineAt(line), text };
    });
    blocks.pass(block.text.includes('"') ? countBreaks(block.bytes) : table.length);
  }
}
