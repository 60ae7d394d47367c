import { isSchema } from "@hibana/closure";

/** For each option, what it expects, to follow "expected", and whether a value is that. */
export type OptionRules = Readonly<Record<string, Rule>>;

type Rule = readonly [expects: string, accepts: (value: unknown) => boolean];

const isName = (value: unknown): boolean => typeof value === "string" && value !== "";

export function isNameList(value: unknown): value is string[] {
  return Array.isArray(value) && value.every(isName) && new Set(value).size === value.length;
}

export function oneOf(...choices: readonly string[]): Rule {
  return [`one of ${choices.map((choice) => `"${choice}"`).join(", ")}`, (value) => choices.includes(value as string)];
}

export const count: Rule = ["a whole number, 0 or more", (value) => Number.isSafeInteger(value) && Number(value) >= 0];

export const flag: Rule = ["true or false", (value) => typeof value === "boolean"];

/** The standard name of an encoding, or `undefined` for an unknown label. */
export function encodingNamed(label: unknown): string | undefined {
  try {
    return new TextDecoder(label as "utf-8").encoding;
  } catch {
    return undefined;
  }
}

export const sharedReadOptions: OptionRules = {
  encoding: ['a label such as "utf-8", "windows-1252" or "utf-16le"', (value) => encodingNamed(value) !== undefined],
  schema: ["an Effect Schema or a Standard Schema", isSchema],
  onBadRecord: [
    '"fail", "skip", "keep" or a function',
    (value) => typeof value === "function" || oneOf("fail", "skip", "keep")[1](value),
  ],
  folderTypes: flag,
  pathField: ["a field's name", isName],
};

export const readCompression: Rule = oneOf("gzip", "zstd", "bzip2", "none");

/** Every format's reader takes these. */
export const listingOptions: OptionRules = {
  minPartitions: count,
  modifiedAfter: ["a valid Date", (value) => value instanceof Date && !Number.isNaN(value.getTime())],
};

const limit: Rule = ["a whole number, 1 or more", (value) => Number.isSafeInteger(value) && Number(value) >= 1];

const isFolderValue = (value: unknown): boolean =>
  value === null || value instanceof Date || ["string", "number", "bigint", "boolean"].includes(typeof value);

const namesFields = (item: unknown): boolean =>
  typeof item === "object" && item !== null && Object.keys(item).length > 0 && Object.values(item).every(isFolderValue);

export const sharedSaveOptions: OptionRules = {
  maxRecordsPerFile: limit,
  maxBytesPerFile: limit,
  replace: [
    '"written", "all" or a list of partition values, such as [{ day: "2027-01-03" }]',
    (value) => value === "written" || value === "all" || (Array.isArray(value) && value.every(namesFields)),
  ],
  mode: oneOf("error", "append", "overwrite"),
  compression: oneOf("gzip", "zstd"),
  partitionBy: ["a field's name, or a list of distinct ones", (value) => isName(value) || isNameList(value)],
  schema: sharedReadOptions.schema,
};
