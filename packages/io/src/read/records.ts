import type { BadRecord, RecordOptions } from "@hibana/core";
import { preview, rows } from "@hibana/records";
import { type Cursor, type Operation, PermanentError, type Waiting } from "@hibana/task";
import { hasFields, setField } from "../fields.ts";
import { Refusal, type Validate, validatorOf } from "../schema.ts";
import { settle } from "../settle.ts";
import { type OpenSplit, readSplits, type SourceOptions } from "./split.ts";

export type RecordArgs = Pick<RecordOptions, "schema" | "onBadRecord"> | undefined;

/** Stands for a row that holds no record. */
export const BLANK = new Refusal("blank");

/** Says where a record of the current batch came from. It is asked only about bad ones. */
export type Locate = (index: number) => Waiting<Pick<BadRecord, "line" | "text">>;

/** Takes parsed records, with a `Refusal` for each that would not parse, and yields what the dataset holds. */
export type Emit = (records: unknown[], locate: Locate) => Cursor;

function addFolderFields(records: readonly unknown[], { fields, options }: OpenSplit): void {
  for (const [name, value] of fields) {
    if (options.columns && !options.columns.includes(name)) continue;
    for (const record of records) {
      if (hasFields(record) && !(record instanceof Refusal) && !Object.hasOwn(record, name))
        setField(record, name, value);
    }
  }
}

function addPath(records: readonly unknown[], name: string, path: string): void {
  for (const record of records) {
    if (record instanceof Refusal) continue;
    if (!hasFields(record) || Object.hasOwn(record, name)) {
      throw new PermanentError(
        `${path}: "pathField" needs objects with no field "${name}", but one is ${preview(record)}.`,
      );
    }
    setField(record, name, path);
  }
}

function emitter(split: OpenSplit, unit: string, validate: Validate | undefined, args: RecordArgs): Emit {
  const { path } = split.file;
  const policy = args?.onBadRecord ?? "fail";
  function* resolveRefusals(records: readonly unknown[], locate: Locate): Waiting<unknown[]> {
    const kept: unknown[] = [];
    for (const [index, record] of records.entries()) {
      if (!(record instanceof Refusal)) kept.push(record);
      if (!(record instanceof Refusal) || record === BLANK || policy === "skip") continue;
      const badRecord: BadRecord = { path, ...(yield* locate(index)), reason: record.reason };
      if (policy === "keep") kept.push({ badRecord });
      else if (policy !== "fail") yield* settle(policy(badRecord));
      else {
        const advice = `The record is ${preview(badRecord.text)}. The "onBadRecord" option can skip or keep such records.`;
        const message = `${path}, ${unit} ${badRecord.line}: ${record.reason.slice(0, 500)}. ${advice}`;
        throw Object.assign(new PermanentError(message), { badRecord });
      }
    }
    return kept;
  }
  return function* (records, locate) {
    addFolderFields(records, split);
    if (validate) yield* validate(records);
    if (split.options.pathField !== undefined) addPath(records, split.options.pathField, path);
    const kept = records.some((record) => record instanceof Refusal)
      ? yield* resolveRefusals(records, locate)
      : records;
    if (kept.length > 0) yield rows(kept);
  };
}

/** What JSON Lines, CSV and Parquet share: folder fields, the schema, the source's path and bad records. */
export function* readRecords(
  operation: Operation<SourceOptions, RecordArgs>,
  unit: "line" | "row",
  read: (split: OpenSplit, emit: Emit) => Cursor,
): Cursor {
  const validate = yield* validatorOf(operation.args?.schema, "decode");
  yield* readSplits(operation, (split) => read(split, emitter(split, unit, validate, operation.args)));
}
