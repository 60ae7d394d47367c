import type { BadRecord, ReadArgs, RecordOptions } from "@hibana/core";
import { CodedColumn, Column, fromValues, Kind, nanosOf, preciseDate, preview, rows, toValues } from "@hibana/records";
import { type Cursor, demandOf, PermanentError, toJson, type Waiting } from "@hibana/task";
import { hasFields, objectColumn, setField } from "../fields.ts";
import { type FolderFields, folderValue } from "../hive.ts";
import { Refusal, type Validate } from "../schema.ts";
import { settle } from "../settle.ts";
import type { OpenSplit } from "./split.ts";

export type RecordArgs = ReadArgs | undefined;

/** How a partition's records are checked, and what has come of that so far. */
export interface Intake {
  readonly validate: Validate | undefined;
  readonly policy: NonNullable<RecordOptions["onBadRecord"]>;
  isEmpty: boolean;
  /** The file and the reason. */
  firstSkipped?: string;
}

/** Stands for a row that holds no record. */
export const BLANK = new Refusal("blank");

/** Says where a record of the current batch came from. It is asked only about bad ones. */
export type Locate = (index: number) => Waiting<Pick<BadRecord, "line" | "text">>;

function wantedFolders({ fields, options: { columns }, needs }: OpenSplit): FolderFields {
  return fields.filter(([name]) => (!columns || columns.includes(name)) && demandOf(needs.fields, name) !== undefined);
}

/** Adds the folders' fields and the path at no cost for each row. It gives nothing if records must be made for that. */
function withConstants(column: Column, split: OpenSplit): Column | undefined {
  const { pathField } = split.options;
  const folders = wantedFolders(split);
  if (folders.length === 0 && pathField === undefined) return column;
  if (column.kind !== Kind.object || column.label !== "") return undefined;
  const names = JSON.parse(column.fields) as string[];
  const children = [...column.children];
  const zeros = new Int32Array(column.length);
  const add = (name: string, value: unknown): void => {
    names.push(name);
    children.push(new CodedColumn(fromValues([value], name), zeros));
  };
  for (const field of folders) if (!names.includes(field[0])) add(field[0], folderValue(field));
  if (pathField !== undefined && names.includes(pathField)) return undefined;
  if (pathField !== undefined) add(pathField, split.file.path);
  return objectColumn(column.length, names, children);
}

function addFolderFields(records: readonly unknown[], split: OpenSplit): void {
  for (const field of wantedFolders(split)) {
    const [name] = field;
    const value = folderValue(field);
    for (const record of records) {
      if (hasFields(record) && !(record instanceof Refusal) && !Object.hasOwn(record, name))
        setField(record, name, value instanceof Date ? preciseDate(value.getTime(), nanosOf(value)) : value);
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

export function* emit(split: OpenSplit, given: unknown[] | Column, where: number | Locate, intake: Intake): Cursor {
  const { validate, policy } = intake;
  const column = given instanceof Column && !validate ? withConstants(given, split) : undefined;
  if (column) return column.length > 0 ? yield rows(column) : undefined;
  const parsed = given instanceof Column ? toValues(given) : given;
  const { path } = split.file;
  const isRows = typeof where === "number";
  // A row has no text of its own, so it is kept as it was parsed, to show if it is refused.
  const records = isRows ? [...parsed] : parsed;
  addFolderFields(records, split);
  if (validate) yield* validate(records);
  if (split.options.pathField !== undefined) addPath(records, split.options.pathField, path);
  if (records.length > 0 && !records.some((record) => record instanceof Refusal)) return yield rows(records);
  const kept: unknown[] = [];
  for (const [index, record] of records.entries()) {
    if (!(record instanceof Refusal)) kept.push(record);
    if (!(record instanceof Refusal) || record === BLANK) continue;
    if (policy === "skip") {
      intake.firstSkipped ??= `${path}: ${record.reason.slice(0, 500)}`;
      continue;
    }
    const place = isRows ? { line: where + index + 1, text: toJson(parsed[index]) } : yield* where(index);
    const badRecord: BadRecord = { path, ...place, reason: record.reason };
    if (policy === "keep") kept.push({ badRecord });
    else if (policy !== "fail") yield* settle(policy(badRecord));
    else {
      const advice = `The record is ${preview(place.text)}. The "onBadRecord" option can skip or keep such records.`;
      const message = `${path}, ${isRows ? "row" : "line"} ${place.line}: ${record.reason.slice(0, 500)}. ${advice}`;
      throw Object.assign(new PermanentError(message), { badRecord });
    }
  }
  if (kept.length > 0) yield rows(kept);
}
