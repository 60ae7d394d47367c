import { isSchema } from "@hibana/closure";
import { didYouMean, type ReadOptions, type SaveOptions, UsageError } from "@hibana/core";
import { preview } from "@hibana/records";
import * as Effect from "effect/Effect";
import { hasFields } from "../fields.ts";

export type OptionName = keyof ReadOptions | keyof SaveOptions;

type Rule = readonly [expects: string, accepts: (value: unknown) => boolean];

const isName = (value: unknown): boolean => typeof value === "string" && value !== "";
const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0;

function isNameList(value: unknown): value is string[] {
  return Array.isArray(value) && value.every(isName) && new Set(value).size === value.length;
}

function oneOf(...choices: readonly string[]): Rule {
  return [`one of ${choices.map((choice) => `"${choice}"`).join(", ")}`, (value) => choices.includes(value as string)];
}

/** The standard name of an encoding, or `undefined` for an unknown label. */
export function encodingNamed(label: unknown): string | undefined {
  try {
    return new TextDecoder(label as "utf-8").encoding;
  } catch {
    return undefined;
  }
}

const rules: Readonly<Record<OptionName, Rule>> = {
  minPartitions: ["a whole number, 0 or more", isCount],
  encoding: ['a label such as "utf-8", "windows-1252" or "utf-16le"', (value) => encodingNamed(value) !== undefined],
  pathField: ["a field's name", isName],
  schema: ["an Effect Schema or a Standard Schema", isSchema],
  onBadRecord: [
    '"fail", "skip", "keep" or a function',
    (value) => typeof value === "function" || oneOf("fail", "skip", "keep")[1](value),
  ],
  delimiter: [
    "one ASCII character, other than a quote or a line break",
    (value) => typeof value === "string" && Buffer.byteLength(value) === 1 && !'"\r\n'.includes(value),
  ],
  header: [
    "true, false or a list of distinct names",
    (value) => typeof value === "boolean" || (isNameList(value) && value.length > 0),
  ],
  skipLines: ["a whole number, 0 or more", isCount],
  escapeFormulas: ["true or false", (value) => typeof value === "boolean"],
  columns: ["a list of distinct names", isNameList],
  timestamps: oneOf("exact", "date", "string"),
  mode: oneOf("error", "append", "overwrite"),
  compression: oneOf("gzip", "zstd"),
  partitionBy: ["a field's name, or a list of distinct ones", (value) => isName(value) || isNameList(value)],
};

function problemWith(options: unknown, allowed: readonly OptionName[]): string | undefined {
  if (!hasFields(options)) return `Expected an object of options, but got ${preview(options)}.`;
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue;
    if (!allowed.includes(name as OptionName)) {
      return `There is no option "${name}" here.${didYouMean(name, allowed) || ` The options are ${allowed.join(", ")}.`}`;
    }
    const [expects, accepts] = rules[name as OptionName];
    if (!accepts(value)) return `Bad value ${preview(value)} for "${name}": expected ${expects}.`;
  }
  return undefined;
}

export function checkOptions(options: object, allowed: readonly OptionName[]): Effect.Effect<void, UsageError> {
  const message = problemWith(options, allowed);
  return message === undefined ? Effect.void : new UsageError({ message });
}
