import type { CsvOptions } from "@hibana/core";
import { PermanentError, type Waiting } from "@hibana/task";
import { CR, LF } from "../read/blocks.ts";
import { briefly, taking } from "../read/bytes.ts";
import { contentChunks, contentDecoder, contentEncoding, invalidBytes } from "../read/content.ts";
import type { FileToRead } from "../read/split.ts";
import { countBreaks } from "../read/text-blocks.ts";
import { cellsOf, isBlank, quoted, SPACE_BEFORE_QUOTE } from "./cells.ts";
import { type Escaping, unescapeFormula } from "./formulas.ts";
import { type Dialect, type RawRecord, rawRecords } from "./scanner.ts";

const DELIMITERS = [",", ";", "\t", "|"];
/** Records are found before they are decoded, so the scanner must start behind this. */
const BOM = Buffer.from("\uFEFF");
const SAMPLE_BYTES = 16 * 1024;
const SAMPLE_ROWS = 40;
const MAX_TITLE_ROWS = 10;

/** What the top of a file says about the rest. Every split works it out from the same bytes. */
export interface Layout {
  readonly dialect: Dialect;
  readonly names: readonly string[] | undefined;
  /** The header as it was written, if there is one. */
  readonly headerText: string | undefined;
  /** Those of its trimmed text. */
  readonly headerBytes: Uint8Array;
  /** Whether a space follows each delimiter, as in `a, b, c`. */
  readonly isSpaced: boolean;
  readonly dataStart: number;
}

interface Row extends RawRecord {
  /** Empty if the quotes are malformed. */
  readonly cells: readonly string[];
}

/** The top of a file, as one delimiter would read it. */
interface Reading {
  readonly dialect: Dialect;
  readonly rows: readonly Row[];
  /** How many rows with only a first cell stand above the table. */
  readonly titles: number;
  /** The share of later rows that are as wide as the table's first. */
  readonly fit: number;
}

interface Sample {
  readonly bytes: Buffer;
  readonly start: number;
  readonly isWhole: boolean;
}

function usedWidth(cells: readonly string[]): number {
  return cells.findLastIndex((cell) => cell !== "") + 1;
}

/** Empty cells may trail, but none may be missing. */
export function fitsWidth(cells: readonly string[], width: number): boolean {
  return cells.length === width || (cells.length > width && usedWidth(cells) <= width);
}

/** An apostrophe comes off only where a save put it, unless the reader is told to take it off. */
export function escapingOf({ options, escaping = "none" }: FileToRead<CsvOptions>): Escaping {
  if (options.escapeFormulas === false) return "none";
  return options.escapeFormulas && escaping === "none" ? "signed" : escaping;
}

export type Unescape = (cell: string, record: () => string) => string;

/** Another program's part can look like one of release 0.1.0, but that put quotes around all that it escaped. */
export function unescaperOf(split: FileToRead<CsvOptions>): Unescape {
  const escaping = escapingOf(split);
  const needsQuotes = escaping === "signed" && !split.options.escapeFormulas;
  return (cell, record) => {
    const text = unescapeFormula(cell, escaping);
    return needsQuotes && text !== cell && !record().includes(quoted(cell)) ? cell : text;
  };
}

function readAs(delimiter: string, sample: Sample, options: CsvOptions): Reading {
  const { header = true, quote = '"' } = options;
  const hasHeader = header === true;
  const dialect = {
    delimiter,
    quote: quote || undefined,
    escape: quote && options.escape !== quote ? options.escape : undefined,
  };
  const rows = rawRecords(sample.bytes, dialect, sample.start)
    .filter((raw) => sample.isWhole || raw.next < sample.bytes.length)
    .filter((raw) => !isBlank(raw.bytes.toString("latin1"), delimiter))
    .take(SAMPLE_ROWS)
    .map((raw) => ({ ...raw, cells: cellsOf(raw.bytes.toString("latin1"), dialect) ?? [] }))
    .toArray();
  const first = hasHeader ? rows.slice(0, MAX_TITLE_ROWS + 1).findIndex((row) => usedWidth(row.cells) !== 1) : 0;
  const width = rows[first]?.cells.length ?? 0;
  const later = rows.slice(first + 1);
  const share = later.filter((row) => row.cells.length === width).length / later.length;
  const fit = width < 2 ? 0 : later.length === 0 ? Number(first === 0) : share;
  if (first > 0) return fit > 0.5 ? { dialect, rows, titles: first, fit } : { dialect, rows, titles: 0, fit: 0 };
  return { dialect, rows, titles: 0, fit: width < 2 ? 0 : Math.max(fit, Number.EPSILON) };
}

/** A title is set apart by an empty row, or padded to the table's width. Else it may be a lone column's name. */
function hasBareTitle({ rows, titles }: Reading): boolean {
  return titles > 0 && rows[titles - 1].next === rows[titles].start && rows[titles - 1].cells.length === 1;
}

/** A figure with a decimal comma, and perhaps a currency or a unit. */
const DECIMAL = /^[^\d,]{0,6}\d[\d.' \xa0]*,\d+(?:e[+-]?\d+)?[^\d,]{0,6}$/i;

/** Of delimiters that fit equally well, each of these in turn keeps those that it holds for, if there are any. */
function tieBreakers({
  file,
  options: { header = true },
}: FileToRead<CsvOptions>): Array<(reading: Reading) => boolean> {
  return [
    ({ rows }) => typeof header !== "boolean" && fitsWidth(rows[0].cells, header.length),
    ({ dialect }) => dialect.delimiter === "\t" && /\.tsv\b/i.test(file.path),
    (reading) => !hasBareTitle(reading),
    ({ dialect, rows, titles }) => {
      const cells = rows.slice(titles + Number(header === true)).flatMap((row) => row.cells);
      const withCommas = cells.filter((cell) => cell.includes(","));
      return (
        dialect.delimiter !== "," &&
        (withCommas.length > 0 || cells.length === 0) &&
        withCommas.every((cell) => DECIMAL.test(cell))
      );
    },
  ];
}

function chooseReading(split: FileToRead<CsvOptions>, sample: Sample): Reading {
  const { file, options } = split;
  const readings = DELIMITERS.filter((delimiter) => delimiter === "," || sample.bytes.includes(delimiter))
    .map((delimiter) => readAs(delimiter, sample, options))
    .sort((a, b) => b.fit - a.fit);
  let tied = readings.filter((reading) => reading.fit > 0 && reading.fit === readings[0].fit);
  for (const holds of tieBreakers(split)) if (tied.length > 1 && tied.some(holds)) tied = tied.filter(holds);
  if (tied.length < 2) return tied[0] ?? readings[0];
  const choices = tied.map(({ dialect }) => JSON.stringify(dialect.delimiter)).join(" or ");
  throw new PermanentError(`${file.path}: the delimiter could be ${choices}. Name it in the "delimiter" option.`);
}

function afterLines(bytes: Buffer, from: number, count: number): number {
  let position = from;
  for (let left = count; left > 0 && position < bytes.length; position++) {
    if (bytes[position] === LF || (bytes[position] === CR && bytes[position + 1] !== LF)) left--;
  }
  return position;
}

function namesOf(cells: readonly string[], refuse: (problem: string) => never): string[] {
  const names = cells.slice(0, usedWidth(cells)).map((cell, index) => cell || `_c${index}`);
  const seen = new Set<string>();
  const repeated = names.find((name) => seen.size === seen.add(name).size);
  if (repeated === undefined) return names;
  return refuse(`the header has two columns named "${repeated}". Give the names in "header", with "skipLines"`);
}

const isFigure = (cell = ""): boolean => /^[\s+-]*\d[\d\s.,:/-]*$/.test(cell);

/** Whether a row of several cells may be a title, or an upper header, with the real header below it. */
function mayBeTitle([first, second, ...rest]: readonly Row[]): boolean {
  if (!second || second.cells.some((cell) => cell === "" || isFigure(cell))) return false;
  if (first.cells.slice(1, usedWidth(first.cells)).includes("")) return true;
  const namesFigures = (column: number): boolean =>
    rest.length > 0 && rest.every(({ cells }) => isFigure(cells[column]));
  return first.next < second.start && second.cells.some((_, column) => namesFigures(column));
}

/** Whether a row has figures just where the one below it has them. */
function mayBeRecord([first, second]: readonly Row[]): boolean {
  return (
    first.cells.some(isFigure) &&
    first.cells.every((cell, column) => isFigure(cell) === isFigure(second?.cells[column]))
  );
}

function layoutWithHeader(split: FileToRead<CsvOptions>, sample: Sample, reading: Reading): Layout {
  const { dialect, rows, titles } = reading;
  const { delimiter, quote } = dialect;
  const header = rows[titles];
  const lineOf = (row: Row): number => countBreaks(sample.bytes.subarray(0, row.start)) + 1;
  const line = lineOf(header);
  const place = `${split.file.path}, line ${line}`;
  const refuse = (problem: string): never => {
    throw new PermanentError(`${place}: ${problem}.`);
  };
  const headerText = contentDecoder(split.options.encoding)(header.bytes);
  if (headerText === undefined) throw invalidBytes(place, split.options.encoding);
  const title = rows[titles - 1];
  if (hasBareTitle(reading)) {
    refuse(
      `this row has ${header.cells.length} fields, but the first has one. If that is a title, set "skipLines" to ${line - 1}. If it names the only column, quote the values that hold ${JSON.stringify(delimiter)}`,
    );
  }
  if (title?.next === header.start && mayBeRecord(rows.slice(titles))) {
    refuse(
      `this row may be the header or a record. If it is the header, set "skipLines" to ${line - 1}. If not, also name every column in "header"`,
    );
  }
  if (split.options.skipLines === undefined && mayBeTitle(rows.slice(titles))) {
    refuse(
      `this row may be a title. If it is, set "skipLines" to ${lineOf(rows[titles + 1]) - 1}. If it is the header, set it to ${line - 1}`,
    );
  }
  const cells =
    cellsOf(headerText, dialect) ?? refuse(`the header's quotes are malformed. If they are text, set "quote" to false`);
  const isQuoted = (cell: string): boolean =>
    quote !== undefined &&
    headerText.includes(quote + cell.replaceAll(quote, () => (dialect.escape ?? quote) + quote) + quote);
  const isSpaced = cells.length > 1 && cells.slice(1).every((cell) => cell[0] === " " && !isQuoted(cell));
  if (cells.some((cell) => quote && cell[0] === " " && cell.trimStart()[0] === quote && !isQuoted(cell)))
    refuse(SPACE_BEFORE_QUOTE);
  const names = namesOf(
    cells.map((cell) => unescaperOf(split)(isQuoted(cell) ? cell : cell.trim(), () => headerText)),
    refuse,
  );
  const later = rows.slice(titles + 1);
  const isWider = ({ cells }: Row): boolean => cells.length > header.cells.length || usedWidth(cells) > names.length;
  if (later.length >= 2 && usedWidth(later[0].cells) > names.length && later.every(isWider)) {
    refuse(
      `the header has ${names.length} fields, but the rows below have more. If it is a title, pass over it with "skipLines"; otherwise check "delimiter"`,
    );
  }
  const sizeOf = (text: string): number =>
    contentEncoding(split.options.encoding) === "utf-8" ? Buffer.byteLength(text) : text.length;
  const headerBytes = Uint8Array.from(
    header.bytes.subarray(header.bytes.length - sizeOf(headerText.trimStart()), sizeOf(headerText.trimEnd())),
  );
  return { dialect, names, headerText, headerBytes, isSpaced, dataStart: header.next };
}

/** Gives `undefined` if the sample is too short to tell. */
function layoutFrom(split: FileToRead<CsvOptions>, bytes: Buffer, isWhole: boolean): Layout | undefined {
  const { header = true, skipLines = 0 } = split.options;
  const top = afterLines(bytes, bytes.subarray(0, BOM.length).equals(BOM) ? BOM.length : 0, skipLines);
  const declared = /^"?sep=([^"\r\n])"?[\r\n]/i.exec(bytes.toString("latin1", top, top + 8))?.[1];
  const sample = { bytes, isWhole, start: declared ? afterLines(bytes, top, 1) : top };
  const delimiter = split.options.delimiter ?? declared;
  const hasHeader = header === true;
  const reading = delimiter ? readAs(delimiter, sample, split.options) : chooseReading(split, sample);
  const isEnough = reading.rows.length > (bytes.length > split.options.limit.bytes ? 0 : MAX_TITLE_ROWS + 1);
  if (!isWhole && !isEnough) return undefined;
  if (hasHeader && reading.rows.length > 0) return layoutWithHeader(split, sample, reading);
  const names = typeof header === "boolean" ? undefined : header;
  return {
    dialect: reading.dialect,
    names,
    headerText: undefined,
    headerBytes: new Uint8Array(0),
    isSpaced: false,
    dataStart: sample.start,
  };
}

export function* layoutOf(split: FileToRead<CsvOptions>): Waiting<Layout> {
  const { limit, delimiter, quote = '"', escape: mark } = split.options;
  if (delimiter && (delimiter === quote || delimiter === mark)) {
    throw new PermanentError(
      `"delimiter" must differ from "quote" and "escape", but is also ${JSON.stringify(delimiter)}.`,
    );
  }
  for (let size = SAMPLE_BYTES; ; size = Math.min(size * 8, limit.bytes + SAMPLE_BYTES)) {
    const bytes = yield* briefly(split, function* (source) {
      return yield* taking(yield* contentChunks(source, 0, size))(size);
    });
    const layout = layoutFrom(split, bytes, bytes.length < size);
    if (layout) return layout;
    if (size > limit.bytes) {
      throw new PermanentError(
        `${split.file.path}: no record ends within ${limit.bytes} bytes of the top. Check for a missing line break or closing quote, or raise "${limit.setting}".`,
      );
    }
  }
}
