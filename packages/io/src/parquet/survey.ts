import type { ColumnTypes, ParquetOptions } from "@hibana/core";
import { BoundedMap, cached } from "@hibana/runtime";
import type { Waiting } from "@hibana/task";
import type { Survey, SurveyedFile } from "../format.ts";
import { folderValue } from "../hive.ts";
import { complete } from "../settle.ts";
import { DamageError, identityOf, readFooter, readSchema } from "./footer.ts";
import { refuseTableFormats } from "./lakehouse.ts";
import { together } from "./ranges.ts";
import type { Field, Leaf } from "./schema.ts";
import { NULL, pathTo, type Struct, type Type, typeName, writtenType } from "./types.ts";
import { widen } from "./widen.ts";

export interface ReadAs extends ParquetOptions {
  /** The chosen columns of all the files, as the driver found them. */
  readonly table?: Struct;
}

/** By file, so that a program which reads a folder again opens none of them. Equal types are one object. */
const fileTypes = new BoundedMap<string, Struct>(50_000);
const distinctTypes = new BoundedMap<string, Struct>(1000);

/** A damaged file has no type. It fails the task that reads it, if one does. */
function* fileType(file: SurveyedFile): Waiting<Struct | undefined> {
  const key = identityOf(file);
  const known = key && fileTypes.get(key);
  if (known) return known;
  try {
    const { type } = yield* readSchema(file);
    const shared = cached(distinctTypes, JSON.stringify(type), () => type as Struct);
    if (key) fileTypes.set(key, shared);
    return shared;
  } catch (error) {
    if (error instanceof DamageError) return undefined;
    throw error;
  }
}

/** A column of only nulls has whatever type its writer fell back on, which says nothing. */
function* typeOfValues(file: SurveyedFile): Waiting<Struct> {
  const { root, metadata } = yield* readFooter(file);
  const isAllNull = ({ stored }: Leaf): boolean =>
    metadata.field_4.every(({ field_1: columns }) => {
      const chunk = columns[stored.index]?.field_3;
      return chunk && (chunk.field_12?.field_3 ?? 0n) === chunk.field_5;
    });
  function typeOf(field: Field): Type {
    const { type, children } = field;
    if (field.stored) return isAllNull(field as Leaf) ? NULL : type;
    if (type.kind === "list") return { kind: "list", item: typeOf(children[0]) };
    if (type.kind === "map")
      return { kind: "map", key: typeOf(children[0]), value: children[1] ? typeOf(children[1]) : NULL };
    if (type.kind !== "struct") return type;
    return { kind: "struct", fields: type.fields.map(([name], index) => [name, typeOf(children[index])]) };
  }
  return typeOf(root) as Struct;
}

function repeatedName(type: Type, path = ""): string | undefined {
  if (type.kind === "list") return repeatedName(type.item, `${path}[]`);
  if (type.kind === "map") return repeatedName(type.key, `${path}[key]`) ?? repeatedName(type.value, `${path}[]`);
  const seen = new Set<string>();
  for (const [name, field] of type.kind === "struct" ? type.fields : []) {
    const repeated = seen.has(name) ? pathTo(path, name) : repeatedName(field, pathTo(path, name));
    if (repeated !== undefined) return repeated;
    seen.add(name);
  }
  return undefined;
}

class Conflict extends Error {}

function tableOf(
  files: readonly SurveyedFile[],
  types: readonly (Struct | undefined)[],
  columns?: readonly string[],
): Struct {
  let table: Type = { kind: "struct", fields: [] };
  const seen = new Set<Struct>();
  for (const [index, type] of types.entries()) {
    if (!type || seen.has(type)) continue;
    seen.add(type);
    const { path } = files[index].file;
    const chosen: Struct = { kind: "struct", fields: type.fields.filter(([name]) => columns?.includes(name) ?? true) };
    const repeated = repeatedName(chosen);
    if (repeated !== undefined)
      throw new Error(`${path} has two columns named "${repeated}". Rename one, or choose the others with "columns".`);
    table = widen(table, chosen, (earlier, own, column) => {
      throw new Conflict(
        `The column "${column}" is of type ${typeName(own)} in ${path}, but ${typeName(earlier)} in an earlier file. ` +
          'Read those files apart, or choose the other columns with "columns".',
      );
    });
  }
  return table as Struct;
}

/** Finds the one type that each column has in all the files. */
export async function survey(listed: readonly SurveyedFile[], { columns }: ReadAs): Promise<Survey<ReadAs>> {
  await refuseTableFormats(listed);
  const files = listed.filter(({ file }) => file.size > 0);
  const types = await complete(together(files.map(fileType)));
  if (!types.some(Boolean)) return { options: {} };
  let table: Struct;
  try {
    table = tableOf(files, types, columns);
  } catch (error) {
    if (!(error instanceof Conflict)) throw error;
    const readable = files.filter((_, index) => types[index]);
    table = tableOf(readable, await complete(together(readable.map(typeOfValues))), columns);
  }
  const found = new Map(table.fields);
  const inFolders = (name: string): boolean => files.some(({ fields }) => fields.some(([own]) => own === name));
  const missing = columns?.find((name) => !found.has(name) && !inFolders(name));
  if (missing !== undefined) {
    const names = new Set([...new Set(types)].flatMap((type) => type?.fields.map(([name]) => name) ?? []));
    const others = files.length > 1 ? ", nor has any other file" : "";
    throw new Error(
      `${files[0].file.path} has no column "${missing}"${others}. Its columns are ${[...names].slice(0, 100).join(", ")}.`,
    );
  }
  const fields = columns?.flatMap((name) => table.fields.filter(([own]) => own === name)) ?? table.fields;
  const chosen: Struct = { kind: "struct", fields };
  const folderTypes = folderColumns(files).filter(([name]) => !found.has(name) && (columns?.includes(name) ?? true));
  const columnTypes = writtenType({ kind: "struct", fields: [...fields, ...folderTypes] }) as ColumnTypes;
  return { options: { table: chosen }, columnTypes, ownFields: [...found.keys()] };
}

function typeOfFolderValue(value: unknown): Type {
  if (value instanceof Date) return { kind: value.getTime() % 86_400_000 === 0 ? "date" : "timestamp" };
  if (typeof value === "number") return { kind: (value | 0) === value ? "int32" : "double" };
  return value === null ? NULL : { kind: typeof value === "bigint" ? "int64" : (typeof value as "string") };
}

function folderColumns(files: readonly SurveyedFile[]): Struct["fields"] {
  const types = new Map<string, Type>();
  for (const field of files.flatMap(({ fields }) => fields)) {
    const [name] = field;
    const [earlier = NULL, own] = [types.get(name), typeOfFolderValue(folderValue(field))];
    types.set(name, earlier.kind === own.kind ? own : widen(earlier, own, () => ({ kind: "string" })));
  }
  return [...types];
}
