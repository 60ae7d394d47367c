import {
  CodedColumn,
  Column,
  fromValues,
  generate,
  Kind,
  type Lane,
  memoized,
  NULL_CODE,
  quotedKey,
  RowCode,
  toValues,
} from "@hibana/records";
import { cached } from "@hibana/runtime";
import { objectColumn } from "../fields.ts";
import { Dictionary } from "./dictionary.ts";
import { ABSENT, type PaddedText, type Slot, type Spelling } from "./grammar.ts";
import { type ParseSpans, plainNumbers, plainStrings, type Spans } from "./values.ts";

/** Rows that one scanner has been through. */
export interface ScannedRows extends PaddedText {
  readonly spans: Int32Array;
  readonly width: number;
  readonly length: number;
  readonly spelling: Spelling;
  readonly parse: ParseSpans;
}

/** The values of a field that are not `null`. */
interface Gathered extends Spans {
  /** How many rows have the field, if only as `null`. */
  readonly present: number;
}

const [LETTER_N, OPEN_OBJECT] = [110, 123];

const dictionaries = new WeakMap<Slot, Dictionary>();
const builders = memoized((source) =>
  generate<(inputs: unknown[], length: number) => unknown[]>("scanned-records", source),
);

/** What is gathered is used before the next field's is. */
let starts = new Int32Array(0);
let ends = new Int32Array(0);

/** Whether the value that starts here is one to gather. `leftOut` is the first byte of a further kind that is not. */
function isGathered({ bytes, spelling }: ScannedRows, start: number, leftOut: number): boolean {
  return start !== ABSENT && !(spelling.isTyped && (bytes[start] === LETTER_N || bytes[start] === leftOut));
}

function gather(rows: ScannedRows, index: number, leftOut: number): Gathered {
  const { bytes, view, spans, width, length } = rows;
  if (starts.length < length) [starts, ends] = [new Int32Array(length * 2), new Int32Array(length * 2)];
  const found = { bytes, view, starts, ends, count: 0, present: length };
  let count = 0;
  for (let row = 0, at = index; row < length; row++, at += width) {
    const start = spans[at];
    if (isGathered(rows, start, leftOut)) {
      found.starts[count] = start;
      found.ends[count++] = spans[at + 1];
    } else if (start === ABSENT) found.present--;
  }
  found.count = count;
  return found;
}

function valuesLane(rows: ScannedRows, slot: Slot, found: Spans): Lane {
  const { bytes, spelling, parse } = rows;
  if (found.count === 0) return [];
  const isText = !spelling.isTyped || bytes[found.starts[0]] === spelling.quote;
  const column = isText
    ? (cached(dictionaries, slot, () => new Dictionary()).coded(found, spelling, parse) ??
      plainStrings(found, spelling))
    : plainNumbers(found);
  if (column) return column;
  const values = parse(found);
  const type = typeof values[0];
  const isSmall = (type === "number" || type === "boolean") && values.every((value) => typeof value === type);
  return isSmall ? fromValues(values, "record") : values;
}

/** A field's whole values. A row that lacks it has `null`. */
function wholeLane(rows: ScannedRows, slot: Slot, found: Spans): Lane {
  const { spans, width, length } = rows;
  const lane = valuesLane(rows, slot, found);
  if (found.count === length) return lane;
  if (found.count === 0) return fromValues(new Array(length).fill(null), "record");
  const codes = new Int32Array(length);
  const inner = lane instanceof CodedColumn ? lane.codes : undefined;
  for (let row = 0, next = 0; row < length; row++) {
    if (!isGathered(rows, spans[row * width + slot.index], LETTER_N)) codes[row] = NULL_CODE;
    else codes[row] = inner ? inner[next++] : next++;
  }
  if (lane instanceof Column) return new CodedColumn(lane instanceof CodedColumn ? lane.dictionary : lane, codes, true);
  const values = new Array<unknown>(length);
  for (let row = 0; row < length; row++) values[row] = codes[row] === NULL_CODE ? null : lane[codes[row]];
  return values;
}

/** A field whose objects have only some fields demanded. Its other values are whole. */
function prunedLane(rows: ScannedRows, { index }: Slot, fields: readonly Slot[], others: readonly unknown[]): Lane {
  const { bytes, spans, width, length } = rows;
  const codes = new Int32Array(length);
  let objects = 0;
  for (let row = 0; row < length; row++) {
    const start = spans[row * width + index];
    codes[row] = start !== ABSENT && bytes[start] === OPEN_OBJECT ? row : NULL_CODE;
    if (codes[row] !== NULL_CODE) objects++;
  }
  const lane = objectsLane(rows, fields, objects);
  if (objects === length) return lane;
  if (lane instanceof Column && others.length === 0) return new CodedColumn(lane, codes, true);
  const values = (lane instanceof Column ? toValues(lane) : lane) as unknown[];
  for (let row = 0, next = 0; row < length; row++) {
    if (codes[row] === NULL_CODE)
      values[row] = isGathered(rows, spans[row * width + index], OPEN_OBJECT) ? others[next++] : null;
  }
  return values;
}

function presenceOf({ spans, width, length }: ScannedRows, { index }: Slot): Column {
  const flags = new Uint8Array(length);
  for (let row = 0; row < length; row++) flags[row] = spans[row * width + index] === ABSENT ? 0 : 1;
  return new Column(Kind.boolean, length, flags);
}

/** An object for each row, of which `count` are real. They are a column if they have one shape, and so do their fields. */
export function objectsLane(rows: ScannedRows, fields: readonly Slot[], count = rows.length): Lane {
  const made = fields.flatMap((slot) => {
    const found = gather(rows, slot.index, slot.fields ? OPEN_OBJECT : LETTER_N);
    if (found.present === 0) return [];
    const lane = slot.fields
      ? prunedLane(rows, slot, slot.fields, found.count > 0 ? rows.parse(found) : [])
      : wholeLane(rows, slot, found);
    return [{ name: slot.name, lane, presence: found.present < count ? presenceOf(rows, slot) : undefined }];
  });
  if (made.every(({ lane, presence }) => lane instanceof Column && !presence)) {
    return objectColumn(
      rows.length,
      made.map(({ name }) => name),
      made.map(({ lane }) => lane as Column),
    );
  }
  const code = new RowCode();
  const fixed = made.slice(
    0,
    [...made, { presence: true }].findIndex(({ presence }) => presence),
  );
  const literal = fixed.map(({ name, lane }) => `${quotedKey(name)}: ${code.of(lane)}`).join(", ");
  const assignments = made.slice(fixed.length).map(({ name, lane, presence }) => {
    return `${presence ? `if (${code.of(presence)}) ` : ""}value[${JSON.stringify(name)}] = ${code.of(lane)};`;
  });
  return builders(`(inputs, length) => {
    ${code.declarations}
    const values = new Array(length);
    for (let row = 0; row < length; row++) {
      const value = { ${literal} };
      ${assignments.join("\n")}
      values[row] = value;
    }
    return values;
  }`)(code.inputs, rows.length);
}
