import type { Format, PartOptions } from "../format.ts";
import { asDay, type FolderType, folderFields, folderName, spells } from "../hive.ts";
import { nameOf, parentOf, relativeTo } from "../paths.ts";
import type { Split } from "../read/split.ts";
import type { TaskOutput } from "../write/parts.ts";
import {
  escapingOfPart,
  type FieldSpellings,
  isCsvPart,
  type Listed,
  OWN_PART,
  spellingsOf,
  type TableFacts,
  tableOf,
} from "./table.ts";

/** A save whose tasks have finished. */
export interface Written {
  readonly path: string;
  readonly format: Format;
  readonly options: PartOptions;
  readonly outputs: readonly TaskOutput[];
}

const textsOf = (folder: string): Array<string | null> => folderFields("", `/${folder}`).map(([, text]) => text);

/** A field's column type, if the save was given those. */
function declaredType({ options: { schema } }: Written, field: string): string {
  const type = schema && Object.hasOwn(schema, field) ? (schema as Record<string, unknown>)[field] : undefined;
  return typeof type === "string" && !("~standard" in (schema as object)) ? type : "";
}

function writtenTexts({ outputs }: Written, depth: number): string[] {
  const folders = new Set(outputs.flatMap(({ files }) => files.map(({ folder }) => folder)));
  return Array.from(folders, (folder) => textsOf(folder)[depth]).filter((text) => text !== null);
}

const valueTypes = ({ outputs }: Written, depth: number): FolderType[] => [
  ...new Set(outputs.flatMap(({ folderTypes }) => folderTypes[depth] ?? [])),
];

const isDay = (text: string): boolean => !text.includes("T");

/**
 * Gives the final name of the `key=value/` folders that tasks chose. Whole days are spelled `2026-03-01`. A folder
 * that the output has already keeps its own spelling, or an overwrite would leave its rows beside the new ones.
 */
export function folderSpelling(written: Written, existing: readonly Split[]): (folder: string) => string {
  const { path, format, options } = written;
  const isDate = options.partitionBy.map((_, depth) => valueTypes(written, depth).includes("date"));
  const keyOf = (folder: string): string =>
    JSON.stringify(textsOf(folder).map((text, depth) => (text && isDate[depth] ? asDay(text) : text)));
  const folders = new Set(existing.map(({ file }) => relativeTo(path, `${parentOf(file.path)}/`)));
  const known = new Map(Array.from(folders, (folder) => [keyOf(folder), folder]));
  const usesDays = options.partitionBy.map((field, depth) => {
    if (!isDate[depth]) return false;
    const there = Array.from(folders, (folder) => textsOf(folder)[depth] ?? "").filter(Boolean);
    if (there.length > 0) return there.every(isDay) && writtenTexts(written, depth).map(asDay).every(isDay);
    if (!format.typesFolders || declaredType(written, field).startsWith("timestamp")) return false;
    return writtenTexts(written, depth).map(asDay).every(isDay);
  });
  return (folder) =>
    known.get(keyOf(folder)) ??
    textsOf(folder)
      .map((text, depth) => `${folderName(options.partitionBy[depth], text && usesDays[depth] ? asDay(text) : text)}/`)
      .join("");
}

/** A field comes back as a column of its declared type would. */
function typeDeclaredAs(declared: string): FolderType | undefined {
  if (/^u?int64$/.test(declared)) return "bigint";
  if (declared === "boolean" || declared === "string") return declared;
  if (/^(date|timestamp)/.test(declared)) return "date";
  return /^(u?int\d|float|double)/.test(declared) ? "number" : undefined;
}

/** The type to record for a field. Without one, it is read as text. */
function typeToRecord(written: Written, depth: number, kept: FieldSpellings | undefined): FolderType | undefined {
  const field = written.options.partitionBy[depth];
  const refuse = (problem: string): never => {
    throw new Error(
      `The "partitionBy" field "${field}" ${problem}. A folder's name cannot tell types apart: convert the field to one.`,
    );
  };
  const texts = writtenTexts(written, depth);
  const declared = declaredType(written, field);
  const types = valueTypes(written, depth);
  const time = declared === "date" && texts.find((text) => spells(text, "date") && !isDay(asDay(text)));
  if (time) throw new Error(`The "partitionBy" field "${field}" is declared "date", which cannot hold ${time}.`);
  const wanted = typeDeclaredAs(declared);
  let type = wanted && texts.every((text) => spells(text, wanted)) ? wanted : undefined;
  // JSON Lines give a bigint only where a number would not do, so a column of integers may have both.
  const isIntegers = (all: readonly FolderType[]): boolean =>
    all.every((one) => one === "number" || one === "bigint") &&
    [...texts, ...(kept?.texts ?? [])].every((text) => spells(text, "bigint"));
  if (!type && types.length > 1)
    type = isIntegers(types) ? "bigint" : refuse(`holds both a ${types[0]} and a ${types[1]}`);
  type ??= types[0];
  if (!kept) return type;
  if (kept.recorded.has(undefined)) return undefined;
  const [before] = kept.recorded;
  if (!before) return kept.texts.values().every((text) => type && spells(text, type)) ? type : undefined;
  if (!type || type === before) return before;
  return isIntegers([type, before])
    ? "bigint"
    : refuse(`is a ${before} in ${written.path}, but a ${type} in these records`);
}

/** The folder fields that no part has: neither a new one, nor one that stays and will pass for this save's. */
function absentFields({ options }: Written, kept: readonly Listed[]): string[] {
  const { header } = options as { header?: unknown };
  // With no header, a reader may take a record for one.
  if (header === false) return [];
  const parts = kept.filter(({ file }) => OWN_PART.test(nameOf(file.path)));
  return options.partitionBy
    .filter((field) => !(Array.isArray(header) && header.includes(field)))
    .filter((field) => parts.every((part) => tableOf(part)?.partitionBy?.includes(field)));
}

/** What the manifest must say of the new parts, and of those that stay. It throws if their types do not agree. */
export function tableFacts(written: Written, kept: readonly Listed[]): TableFacts | undefined {
  const { path, format, options } = written;
  const spellings = spellingsOf(kept);
  const typed = format.typesFolders ? options.partitionBy : [];
  const types = typed.map((field, depth) => [field, typeToRecord(written, depth, spellings.get(field))]);
  const escaping = format.escaping?.(options);
  const others = kept
    .filter(({ file }) => isCsvPart(file.path))
    .map((listed) => [relativeTo(path, listed.file.path), escapingOfPart(listed) ?? "none"])
    .filter(([, own]) => own !== (escaping ?? "none"));
  const absent = absentFields(written, kept);
  if (types.length + absent.length === 0 && !escaping && !kept.some(({ file }) => isCsvPart(file.path)))
    return undefined;
  return {
    folderTypes: types.length > 0 ? Object.fromEntries(types) : undefined,
    partitionBy: absent.length > 0 ? absent : undefined,
    escaping,
    otherEscaping: others.length > 0 ? Object.fromEntries(others) : undefined,
  };
}
