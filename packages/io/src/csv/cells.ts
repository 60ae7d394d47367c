import { createRequire } from "node:module";
import { toText } from "@hibana/task";
import type Papa from "papaparse";
import { wouldRun } from "./formulas.ts";
import { type Dialect, State, transitionsOf } from "./scanner.ts";

let papa: typeof Papa | undefined;

export const SPACE_BEFORE_QUOTE = "a space comes before a quote, which then does not open a field: remove the space";

export function quoted(text: string): string {
  return `"${text.replaceAll('"', '""')}"`;
}

export function cellWriter(delimiter: string, escapeFormulas: boolean): (value: unknown) => string {
  // Quoting every usual delimiter leaves a reader only one to find. Quoting empty text sets it apart from null.
  const special = /[",;\t|\r\n]|^[\s=+\-@'＝＋－＠]|\s$|^$/;
  return (value) => {
    if (value === null || value === undefined) return "";
    const isNumber = typeof value === "number";
    const text = typeof value === "string" ? value : isNumber ? `${value}` : toText(value);
    if ((isNumber || !special.test(text)) && !text.includes(delimiter)) return text;
    return quoted(escapeFormulas && wouldRun(text) ? `'${text}` : text);
  };
}

/** Respells escapes as doubled quotes. The library's own option for them takes `\\\\"` for an escaped quote. */
function withDoubledQuotes(text: string, dialect: Dialect): string {
  const table = transitionsOf(dialect);
  let result = "";
  let copied = 0;
  for (let at = 0, state: number = State.fieldStart; at < text.length; at++) {
    const char = text[at];
    if (state === State.escaped && (char === dialect.quote || char === dialect.escape)) {
      result += text.slice(copied, at - 1) + (char === dialect.quote ? char : "");
      copied = at;
    }
    state = table[state * 256 + Math.min(255, text.charCodeAt(at))];
  }
  return result + text.slice(copied);
}

/** Rows of cells, or `undefined` if the quotes are malformed. The library loads here, which spares the driver. */
export function parseCells(text: string, dialect: Dialect, newline: "\n" | "\r\n" = "\n"): string[][] | undefined {
  papa ??= createRequire(import.meta.url)("papaparse") as typeof Papa;
  const { delimiter, quote } = dialect;
  const parser = new papa.Parser({ delimiter, newline, ...(quote ? { quoteChar: quote } : { fastMode: true }) });
  const standard = dialect.escape && text.includes(dialect.escape) ? withDoubledQuotes(text, dialect) : text;
  const { data, errors } = parser.parse(standard, 0, false) as Papa.ParseResult<string[]>;
  return errors.length > 0 ? undefined : data;
}

/** One record's cells. */
export function cellsOf(record: string, dialect: Dialect): string[] | undefined {
  return parseCells(`${record}\n`, dialect)?.[0];
}

/** Whether a row has nothing but delimiters and spaces, as a spreadsheet's empty rows do. */
export function isBlank(record: string, delimiter: string): boolean {
  return record.replaceAll(delimiter, "").trim() === "";
}
