import type { Escaping } from "../csv/formulas.ts";
import { type FolderType, inferredType, spells } from "../hive.ts";
import { nameOf } from "../paths.ts";
import type { Split } from "../read/split.ts";

/** What a saved folder's manifest says that its parts cannot. */
export interface TableFacts {
  readonly folderTypes?: Readonly<Record<string, FolderType>> | undefined;
  /** The fields that none of its parts has, since the folders name them. */
  readonly partitionBy?: readonly string[] | undefined;
  /** That of its CSV parts, but for those in `otherEscaping`, which are named by their paths within the folder. */
  readonly escaping?: Escaping | undefined;
  readonly otherEscaping?: Readonly<Record<string, Escaping>> | undefined;
}

export type Listed = Split & { readonly manifest?: { readonly table?: unknown } | undefined };

/** Release 0.1.0 left its `_SUCCESS` empty. */
const FIRST_RELEASE: TableFacts = { escaping: "signed" };

/** Spark, Beam, Arrow and DuckDB all name their parts otherwise. */
export const OWN_PART = /^part-\d{5,}(?:-[\da-z]{16,17})?(?:-\d{5,})?(?:\.[a-z\d]+)+$/;

export const isCsvPart = (path: string): boolean => OWN_PART.test(nameOf(path)) && /\.csv(?:\.\w+)?$/.test(path);

/** Gives nothing for a file that Hibana did not save. */
export function tableOf({ file, manifest }: Listed): TableFacts | undefined {
  return manifest && OWN_PART.test(nameOf(file.path)) ? (manifest.table ?? FIRST_RELEASE) : undefined;
}

export function escapingOfPart(listed: Listed): Escaping | undefined {
  const { path } = listed.file;
  const table = isCsvPart(path) ? tableOf(listed) : undefined;
  if (!table?.otherEscaping) return table && (table.escaping ?? "none");
  const endings = path.split("/").map((_, index, names) => names.slice(index).join("/"));
  return endings.map((ending) => table.otherEscaping?.[ending]).find(Boolean) ?? table.escaping ?? "none";
}

/** What the folders of one field are called, and what the saves that wrote them recorded. */
export interface FieldSpellings {
  readonly texts: Set<string>;
  /** It is empty if other programs wrote them all. */
  readonly recorded: Set<FolderType | undefined>;
}

export function spellingsOf(files: readonly Listed[]): Map<string, FieldSpellings> {
  const fields = new Map<string, FieldSpellings>();
  for (const listed of files) {
    const table = listed.fields.length > 0 && tableOf(listed);
    for (const [field, text] of listed.fields) {
      if (text === null) continue;
      const spellings = fields.get(field) ?? { texts: new Set(), recorded: new Set() };
      fields.set(field, spellings);
      spellings.texts.add(text);
      if (table) spellings.recorded.add(Object.entries(table.folderTypes ?? {}).find(([name]) => name === field)?.[1]);
    }
  }
  return fields;
}

/** A field has one type in a dataset. Where its folders disagree, that is text, which each of them is. */
function typeOf({ texts, recorded }: FieldSpellings): FolderType {
  if (recorded.size === 0) return inferredType([...texts]);
  const [type = "string"] = recorded;
  return recorded.size === 1 && texts.values().every((text) => spells(text, type)) ? type : "string";
}

/** Gives listed files the types of their folders' fields, if `isTyped`, and what else their saves recorded. */
export function withTableFacts(files: readonly Listed[], isTyped: boolean): Split[] {
  const types = new Map(Array.from(isTyped ? spellingsOf(files) : [], ([field, all]) => [field, typeOf(all)]));
  return files.map((listed): Split => {
    const { manifest: _, ...split } = listed;
    const fields = split.fields.map(([field, text]) => [field, text, types.get(field) ?? "string"] as const);
    return { ...split, fields, escaping: escapingOfPart(listed), savedWithout: tableOf(listed)?.partitionBy };
  });
}
