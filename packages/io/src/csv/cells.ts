import { createRequire } from "node:module";
import { toText } from "@hibana/task";
import type Papa from "papaparse";

let papa: typeof Papa | undefined;

/** What a spreadsheet would run, and what would be mistaken for an escaped form of that. */
const FORMULA = /^'*[=+\-@\t\r]/;
const NUMBER = /^[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$/i;

export const SPACE_BEFORE_QUOTE = "a space comes before a quote, which then does not open a field: remove the space";

function needsEscape(text: string): boolean {
  return FORMULA.test(text) && !NUMBER.test(text);
}

export function unescapeFormula(cell: string): string {
  return cell[0] === "'" && needsEscape(cell.slice(1)) ? cell.slice(1) : cell;
}

export function quoted(text: string): string {
  return `"${text.replaceAll('"', '""')}"`;
}

export function cellWriter(delimiter: string, escapeFormulas: boolean): (value: unknown) => string {
  // Quoting every usual delimiter leaves a reader only one to find. Quoting empty text sets it apart from null.
  const special = /[",;\t|\r\n]|^[\s=+\-@']|\s$|^$/;
  return (value) => {
    if (value === null || value === undefined) return "";
    const isNumber = typeof value === "number";
    const text = typeof value === "string" ? value : isNumber ? `${value}` : toText(value);
    if ((isNumber || !special.test(text)) && !text.includes(delimiter)) return text;
    return quoted(escapeFormulas && needsEscape(text) ? `'${text}` : text);
  };
}

/** Rows of cells, or `undefined` if the quotes are malformed. The library loads here, which spares the driver. */
export function parseCells(text: string, delimiter: string, newline: "\n" | "\r\n" = "\n"): string[][] | undefined {
  papa ??= createRequire(import.meta.url)("papaparse") as typeof Papa;
  const { data, errors } = new papa.Parser({ delimiter, newline }).parse(text, 0, false) as Papa.ParseResult<string[]>;
  return errors.length > 0 ? undefined : data;
}

/** One record's cells. */
export function cellsOf(record: string, delimiter: string): string[] | undefined {
  return parseCells(`${record}\n`, delimiter)?.[0];
}

/** Whether a row has nothing but delimiters and spaces, as a spreadsheet's empty rows do. */
export function isBlank(record: string, delimiter: string): boolean {
  return record.replaceAll(delimiter, "").trim() === "";
}
