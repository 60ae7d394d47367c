/**
 * Which text a saved part holds behind an apostrophe: none, what a spreadsheet would run, or, as in release 0.1.0, all
 * that starts with a formula's sign and is no number. Text that looks escaped already gets one more.
 */
export type Escaping = "none" | "runnable" | "signed";

const NUMBER = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
/** Spreadsheets in East Asian locales also take the full-width signs. */
const SIGN = /^'*\s*([=＝+＋\-－@＠])/;
const OPERAND = "[=＝+＋\\-－@＠*/^&<>(,;:{]\\s*";
const RUNS = new RegExp(
  [
    // A call. With a space before it, a bracket of words is prose, as in `@ada (Lovelace)`.
    "\\p{L}\\d{0,3}[(（]",
    `${OPERAND}\\p{L}[\\p{L}\\d._]*\\s+\\(\\s*[^\\p{L}\\s]`,
    // A cell, a column, or another sheet or workbook.
    `${OPERAND}\\$?[a-z]{1,3}(?:\\$?[1-9]\\d{0,6}|:\\$?[a-z]{1,3})(?![\\p{L}\\d_])`,
    "[\\p{L}\\d'\\]]![\\p{L}$]",
    "#\\$",
    // A command, as in `cmd|' /C calc'!A0`.
    "\\|\\s*['\"]|\\|[^|!]*!",
  ].join("|"),
  "iu",
);

export function wouldRun(text: string): boolean {
  const sign = SIGN.exec(text)?.[1];
  return sign !== undefined && ("=＝".includes(sign) || RUNS.test(text));
}

const isSigned = (text: string): boolean => /^'*[=+\-@\t\r]/.test(text) && !NUMBER.test(text);

export function unescapeFormula(cell: string, escaping: Escaping): string {
  if (cell[0] !== "'" || escaping === "none") return cell;
  return (escaping === "runnable" ? wouldRun : isSigned)(cell.slice(1)) ? cell.slice(1) : cell;
}
