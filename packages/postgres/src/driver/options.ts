import type { PostgresOptions, PostgresSaveOptions } from "@hibana/core";
import { checkOptions, checkPartitionCount } from "@hibana/core/driver/checks";
import { Misuse } from "@hibana/core/driver/origin";
import { hasFields } from "@hibana/io/fields";
import { preview } from "@hibana/records";

const isText = (value: unknown): boolean =>
  typeof value === "string" && value !== "" && value.isWellFormed() && !value.includes("\0");

/** A name that the server lacks is shown in the error, so a URL, with its password, must not pass for one. */
const isName = (value: unknown): boolean => isText(value) && !/^postgres(ql)?:\/\//.test(value as string);

function check(name: string, value: unknown, isRight: (value: never) => boolean, must: string): void {
  if (value === undefined || isRight(value as never)) return;
  const shown = preview(value);
  // A URL in the wrong place must not be shown.
  throw new Misuse(`${name} must be ${must}, but ${shown.includes("://") ? "holds a URL" : `is ${shown}`}.`);
}

function checkChoice(name: string, value: unknown, choices: readonly string[]): void {
  check(name, value, (given) => choices.includes(given), choices.map((choice) => `"${choice}"`).join(" or "));
}

const isNames = (names: unknown): boolean =>
  Array.isArray(names) && names.length > 0 && names.every(isName) && new Set(names).size === names.length;

export function checkRead(options: PostgresOptions): void {
  check("the second argument", options, hasFields, "options, such as { table: … }");
  checkOptions(options, ["table", "query", "partitionColumn", "partitions", "columns", "decimals", "timestamps"]);
  const { table, query, partitions } = options;
  if ((table === undefined) === (query === undefined)) throw new Misuse("give either a table or a query.");
  for (const name of ["table", "partitionColumn"] as const) check(name, options[name], isName, "a name");
  check("query", query, isText, "text");
  if (partitions !== undefined) checkPartitionCount(partitions);
  check("columns", options.columns, isNames, "a list of distinct names");
  checkChoice("decimals", options.decimals, ["number", "string"]);
  checkChoice("timestamps", options.timestamps, ["exact", "date", "string"]);
}

function isReplace(entries: unknown): boolean {
  if (!Array.isArray(entries) || !entries.every(hasFields)) return false;
  const fieldsOf = (entry: object): string => JSON.stringify(Object.keys(entry).sort());
  const isAlike = (entry: object): boolean => fieldsOf(entry) === fieldsOf(entries[0]) && fieldsOf(entry) !== "[]";
  return entries.every((entry) => isAlike(entry) && !Object.values(entry).includes(undefined));
}

export function checkSave(table: string, options: PostgresSaveOptions): void {
  check("the table", table ?? null, isName, "its name");
  check("the third argument", options, hasFields, "options, such as { mode: … }");
  const { mode, key, replace, stagingSchema } = checkOptions(options, ["mode", "key", "replace", "stagingSchema"]);
  checkChoice("mode", mode, ["append", "overwrite", "upsert"]);
  if ((mode === "upsert") !== (key !== undefined)) throw new Misuse('mode "upsert" and key must be given together.');
  check("key", key, (given) => isNames([given].flat()), "a column's name, or a list of them");
  if (replace !== undefined && mode !== "overwrite") throw new Misuse('replace needs mode "overwrite".');
  check("replace", replace, isReplace, 'a list of objects with the same fields, such as [{ day: "2027-01-03" }]');
  check("stagingSchema", stagingSchema, isName, "a name");
}
