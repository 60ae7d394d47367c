import {
  CodedColumn,
  Column,
  columnOf,
  fromValues,
  generate,
  Kind,
  type Lane,
  type Memory,
  memoized,
  NULL_CODE,
  quotedKey,
  RowCode,
  tupleColumn,
  undefinedColumn,
  valuesOf,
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
  /** For columns, which last until their rows are let go. */
  readonly memory: Memory;
}

/** The values of a field that are not `null`, nor objects of which only some fields are demanded. */
interface Gathered extends Spans {
  /** How many rows have the field, if only as `null`. */
  readonly present: number;
  readonly objects: number;
}

const [LETTER_N, OPEN_OBJECT] = [110, 123];

const dictionaries = new WeakMap<Slot, Dictionary>();
const builders = memoized((source) =>
  generate<(inputs: unknown[], length: number) => unknown[]>("scanned-records", source),
);

/** What is gathered here is used before the next field's is. */
let scratch = [new Int32Array(0), new Int32Array(0)];

function gather({ bytes, view, spans, width, length, spelling }: ScannedRows, { index, fields }: Slot): Gathered {
  if (scratch[0].length < length) scratch = [new Int32Array(length * 2), new Int32Array(length * 2)];
  const [starts, ends] = scratch;
  const { isTyped } = spelling;
  const isPruned = fields !== undefined;
  let count = 0;
  let present = length;
  let objects = 0;
  for (let row = 0, at = index; row < length; row++, at += width) {
    const start = spans[at];
    if (start === ABSENT) present--;
    else if (isPruned && bytes[start] === OPEN_OBJECT) objects++;
    else if (!isTyped || bytes[start] !== LETTER_N) {
      starts[count] = start;
      ends[count++] = spans[at + 1];
    }
  }
  return { bytes, view, starts, ends, count, present, objects };
}

function valuesLane(rows: ScannedRows, slot: Slot, found: Spans): Lane {
  const { bytes, spelling, parse, memory } = rows;
  if (found.count === 0) return [];
  const isText = !spelling.isTyped || bytes[found.starts[0]] === spelling.quote;
  const column = isText
    ? (cached(dictionaries, slot, () => new Dictionary(rows.width / 2)).coded(found, spelling, parse, memory) ??
      plainStrings(found, spelling, memory))
    : plainNumbers(found, memory);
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
  const codes = rows.memory.array(Int32Array, length);
  const inner = lane instanceof CodedColumn ? lane.codes : undefined;
  for (let row = 0, next = 0; row < length; row++) {
    if (next === found.count || spans[row * width + slot.index] !== found.starts[next]) codes[row] = NULL_CODE;
    else codes[row] = inner ? inner[next++] : next++;
  }
  if (lane instanceof CodedColumn) return new CodedColumn(lane.dictionary, codes, true);
  if (lane instanceof Column) return new CodedColumn(lane, codes, true, false);
  const values = new Array<unknown>(length);
  for (let row = 0; row < length; row++) values[row] = codes[row] === NULL_CODE ? null : lane[codes[row]];
  return values;
}

export function fieldLane(rows: ScannedRows, slot: Slot, found = gather(rows, slot)): Lane {
  return slot.fields && found.objects > 0 ? prunedLane(rows, slot, slot.fields, found) : wholeLane(rows, slot, found);
}

/** A field whose objects have only some fields demanded. Its other values are whole. */
function prunedLane(rows: ScannedRows, { index }: Slot, fields: readonly Slot[], found: Gathered): Lane {
  const { bytes, spans, width, length } = rows;
  const others = found.count > 0 ? rows.parse(found) : [];
  const firstByte = (row: number): number =>
    spans[row * width + index] === ABSENT ? LETTER_N : bytes[spans[row * width + index]];
  if (found.objects === length) return objectsLane(rows, fields, length);
  const lane = objectsLane(rows, fields, found.objects);
  if (lane instanceof Column && others.length === 0) {
    const codes = rows.memory.array(Int32Array, length);
    for (let row = 0; row < length; row++) codes[row] = firstByte(row) === OPEN_OBJECT ? row : NULL_CODE;
    return new CodedColumn(lane, codes, true, false);
  }
  const values = valuesOf(lane) as unknown[];
  for (let row = 0, next = 0; row < length; row++) {
    if (firstByte(row) !== OPEN_OBJECT) values[row] = firstByte(row) === LETTER_N ? null : others[next++];
  }
  return values;
}

function presenceOf({ spans, width, length }: ScannedRows, { index }: Slot): Column {
  const flags = new Uint8Array(length);
  for (let row = 0; row < length; row++) flags[row] = spans[row * width + index] === ABSENT ? 0 : 1;
  return new Column(Kind.boolean, length, flags);
}

/** An array for each row, with `undefined` for the items that are not demanded. */
export function arraysColumn(rows: ScannedRows, fields: readonly Slot[], length: number): Column {
  const items = new Array<Column>(length).fill(undefinedColumn(rows.length));
  for (const slot of fields) items[Number(slot.name)] = columnOf(fieldLane(rows, slot));
  return tupleColumn(rows.length, items);
}

/** An object for each row, of which `count` are real. They are a column if they have one shape, and so do their fields. */
export function objectsLane(rows: ScannedRows, fields: readonly Slot[], count = rows.length): Lane {
  const made = fields.flatMap((slot) => {
    const found = gather(rows, slot);
    if (found.present === 0) return [];
    const lane = fieldLane(rows, slot, found);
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
