import type { CsvSaveOptions } from "@hibana/core";
import { preview, recordsOf } from "@hibana/records";
import { PermanentError, type Waiting } from "@hibana/task";
import { fieldOf, hasFields } from "../fields.ts";
import type { Encoder, Part } from "../format.ts";
import { writeLines } from "../write/lines.ts";
import { cellWriter } from "./cells.ts";

export interface CsvPartOptions extends CsvSaveOptions {
  /** The columns of all the parts, once those are known. */
  readonly names?: readonly string[];
}

/** What a staged file holds. */
export interface StagedCsv {
  /** None if the records were arrays. */
  readonly names: readonly string[] | undefined;
  /** Whether columns were added on the way, so that the header and the first rows lack the last ones. */
  readonly isRagged: boolean;
}

const MAX_COLUMNS = 10_000;

export function csvEncoder({ output, options }: Part<unknown, CsvPartOptions>): Encoder {
  const { delimiter = ",", escapeFormulas = true, header = true, partitionBy } = options;
  const cellOf = cellWriter(delimiter, escapeFormulas);
  const given = typeof header === "boolean" ? options.names : header.filter((name) => !partitionBy.includes(name));
  let names = given && [...given];
  const known = new Set<string>();
  let headerLine: string | undefined;
  let started = false;
  let isRagged = false;

  function addColumn(columns: string[], name: string): void {
    if (given) {
      throw new PermanentError(
        `A record has the field "${name}", which the "header" option lacks: ${preview(columns)}.`,
      );
    }
    if (known.add(name).size > MAX_COLUMNS) {
      throw new PermanentError(`The records have over ${MAX_COLUMNS} different fields. Use a Map where keys are data.`);
    }
    columns.push(name);
    isRagged = true;
  }

  function valuesOf(record: unknown): readonly unknown[] {
    if (Array.isArray(record) && (!names || record.length === names.length)) return record;
    if (!names || !hasFields(record)) {
      const expected = names ? `objects, or arrays of ${names.length} values` : "all objects or all arrays";
      throw new PermanentError(`CSV records must be ${expected}, but one is ${preview(record)}.`);
    }
    const columns = names;
    const keys = Object.keys(record);
    if (keys.length === columns.length && keys.every((key, index) => key === columns[index]))
      return Object.values(record);
    for (const key of keys) if (!known.has(key) && record[key] !== undefined) addColumn(columns, key);
    return columns.map((name) => fieldOf(record, name));
  }

  function lineOf(record: unknown): string {
    const values = valuesOf(record);
    let line = cellOf(values[0]);
    for (let index = 1; index < values.length; index++) line += delimiter + cellOf(values[index]);
    // Quotes keep a record from being taken for an empty row, or for a second header.
    if (line.length === Math.max(0, values.length - 1)) return `""${line}`;
    if (line !== headerLine) return line;
    return values.map((value) => cellOf(value).replace(/^[^"].*/s, '"$&"')).join(delimiter);
  }

  function* start(first?: unknown): Waiting<void> {
    started = true;
    if (!names && hasFields(first)) names = Object.keys(first);
    for (const name of names ?? []) known.add(name);
    if (!names || header === false) return;
    headerLine = names.map(cellOf).join(delimiter);
    yield* writeLines(output, [headerLine]);
  }

  return {
    *write(batch) {
      const records = recordsOf(batch);
      if (!started) yield* start(records[0]);
      yield* writeLines(output, records.map(lineOf));
    },
    *end(): Waiting<StagedCsv> {
      if (!started) yield* start();
      return { names, isRagged };
    },
  };
}
