import { inspect } from "node:util";
import { toText } from "@hibana/task";

// Records as a table for a terminal, which nothing in them may move the cursor of, or reorder.

const MAX_CELL_COLUMNS = 40;
const MAX_FIELDS = 100;
const UNSAFE = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;
const ESCAPES: Readonly<Record<string, string>> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
const WIDE =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]|\ufe0f/u;
const INVISIBLE = /^[\p{Mn}\p{Me}\p{Cf}]+$/u;

interface Cell {
  readonly text: string;
  /** Its width in a terminal. */
  readonly columns: number;
}

const escaped = (unit: string): string => ESCAPES[unit] ?? `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

function textOf(value: unknown): string {
  const isPrinted = typeof value === "object" && value !== null && (Symbol.iterator in value || hasFields(value));
  return isPrinted ? inspect(value, { breakLength: Infinity, compact: true, maxArrayLength: 20 }) : toText(value);
}

function cellOf(whole: string, characters: Intl.Segmenter): Cell {
  const start = whole.slice(0, 20 * MAX_CELL_COLUMNS);
  let cell = { text: "", columns: 0 };
  let cut = cell;
  for (const { segment } of characters.segment(start.replace(UNSAFE, escaped))) {
    const width = INVISIBLE.test(segment) ? 0 : WIDE.test(segment) ? 2 : 1;
    cell = { text: cell.text + segment, columns: cell.columns + width };
    if (cell.columns > MAX_CELL_COLUMNS) break;
    if (cell.columns < MAX_CELL_COLUMNS) cut = cell;
  }
  const isWhole = cell.columns <= MAX_CELL_COLUMNS && start === whole;
  return isWhole ? cell : { text: `${cut.text}…`, columns: cut.columns + 1 };
}

/** Whether it is an object that has no text of its own. */
function hasFields(value: unknown): value is object {
  if (typeof value !== "object" || value === null || Symbol.iterator in value) return false;
  return typeof value.toString !== "function" || value.toString === Object.prototype.toString;
}

/** An object has a column for each field, an array one for each item, and anything else is one cell. */
function fieldsOf(record: unknown): Map<string, unknown> {
  if (Array.isArray(record)) return new Map(Object.entries(record.slice(0, MAX_FIELDS + 1)));
  return new Map(hasFields(record) ? Object.entries(record) : [["value", record]]);
}

/** A table of the first `count` records, with a note if there are more. */
export function tableOf(records: readonly unknown[], count: number): string {
  if (records.length === 0) return "(no records)";
  const characters = new Intl.Segmenter();
  const rows = records.slice(0, count).map(fieldsOf);
  const names = [...new Set((count > 0 ? rows : records.map(fieldsOf)).flatMap((row) => [...row.keys()]))];
  const columns = names.slice(0, MAX_FIELDS).map((name) => {
    const cells = [name, ...rows.map((row) => (row.has(name) ? textOf(row.get(name)) : ""))].map((text) =>
      cellOf(text, characters),
    );
    const width = cells.reduce((most, cell) => Math.max(most, cell.columns), 0);
    const isNumeric = rows.every((row) => /^(number|bigint)$/.test(typeof (row.get(name) ?? 0)));
    const [head, ...body] = cells.map(({ text, columns }) =>
      isNumeric ? " ".repeat(width - columns) + text : text + " ".repeat(width - columns),
    );
    return [head, "-".repeat(width), ...body];
  });
  const lines = Array.from(
    { length: rows.length + 2 },
    (_, line) => `| ${columns.map((cells) => cells[line]).join(" | ")} |`,
  );
  if (names.length > MAX_FIELDS) lines.push(`(only the first ${MAX_FIELDS} fields)`);
  if (records.length > count) lines.push(`(only the first ${count === 1 ? "record" : `${count} records`})`);
  return lines.join("\n");
}
