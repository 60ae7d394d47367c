import { preview, recordsOf } from "@hibana/records";
import { PermanentError } from "@hibana/task";
import { fieldOf, hasFields } from "../fields.ts";
import { type Encoder, type Output, writeLines } from "../write/encoder.ts";
import type { SinkOptions } from "../write/parts.ts";
import { cellWriter } from "./cells.ts";

export function csvEncoder(output: Output, options: SinkOptions): Encoder {
  const { delimiter = ",", escapeFormulas = true, header = true, partitionBy } = options;
  const cellOf = cellWriter(delimiter, escapeFormulas);
  let names = typeof header === "boolean" ? undefined : header.filter((name) => !partitionBy.includes(name));
  let headerLine: string | undefined;
  let started = false;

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
    const extra = keys.find((key) => record[key] !== undefined && !columns.includes(key));
    if (extra === undefined) return columns.map((name) => fieldOf(record, name));
    throw new PermanentError(
      `A record has the field "${extra}", which is not among the CSV's columns ${preview(columns)}. List them all in the "header" option.`,
    );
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

  return {
    *write(batch) {
      const records = recordsOf(batch);
      if (!started && !names && hasFields(records[0])) names = Object.keys(records[0]);
      if (!started && names && header !== false) {
        headerLine = names.map(cellOf).join(delimiter);
        yield* writeLines(output, [headerLine]);
      }
      started = true;
      yield* writeLines(output, records.map(lineOf));
    },
  };
}
