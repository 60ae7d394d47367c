import type { CsvOptions } from "@hibana/core";
import { layoutOf } from "../csv/layout.ts";
import { readCsv } from "../csv/reader.ts";
import { readStaged } from "../csv/staged.ts";
import { type CsvPartOptions, csvEncoder, type StagedCsv } from "../csv/writer.ts";
import type { Format, Unifier } from "../format.ts";
import { count, flag, isNameList, type OptionRules } from "../options.ts";

const isCharacter = (value: unknown): boolean =>
  typeof value === "string" && Buffer.byteLength(value) === 1 && !"\r\n".includes(value);
const isMark = (value: unknown): boolean => isCharacter(value) && !/[\w\s]/.test(value as string);

const dialect: OptionRules = {
  delimiter: [
    "one ASCII character, other than a quote or a line break",
    (value) => isCharacter(value) && value !== '"',
  ],
  header: [
    "true, false or a list of distinct names",
    (value) => typeof value === "boolean" || (isNameList(value) && value.length > 0),
  ],
  escapeFormulas: flag,
};

const unify: Unifier<CsvPartOptions, StagedCsv>["unify"] = (details) => {
  const names = [...new Set(details.flatMap((written) => written.names ?? []))];
  const named = details.filter((written) => written.names).length;
  if (named > 0 && named < details.length) throw new Error("CSV records must be all objects or all arrays.");
  if (named > 0 && names.length === 0) {
    throw new Error(`A CSV file needs a column, but the records have no field outside "partitionBy".`);
  }
  return {
    options: { names },
    fits: ({ names: own = [], isRagged }) => !isRagged && JSON.stringify(own) === JSON.stringify(names),
  };
};

export const csv: Format<unknown, CsvOptions, CsvPartOptions> = {
  read: readCsv,
  *findFields(file) {
    return { names: (yield* layoutOf(file)).names ?? [], isComplete: true };
  },
  readOptions: {
    ...dialect,
    skipLines: count,
    quote: ["one ASCII punctuation mark, or false", (value) => value === false || isMark(value)],
    escape: ["one ASCII punctuation mark", isMark],
  },
  splittable: true,
  limit: "files.maxCsvRecordSize",
  write: csvEncoder,
  saveOptions: dialect,
  extension: ".csv",
  // Other tools cannot read a part that has no columns.
  keepsEmpty: ({ header }, partition) => partition === 0 && Array.isArray(header),
  escaping: ({ escapeFormulas = true }) => (escapeFormulas ? "runnable" : "none"),
  unifier: { unify, readStaged },
};
