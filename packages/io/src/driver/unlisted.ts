import type { Filter } from "@hibana/task";
import { type FolderFields, type FolderType, folderFields, inferredType, spells } from "../hive.ts";
import type { Split } from "../read/split.ts";
import { type FolderRules, folderCouldPass } from "./narrow.ts";

const TYPES: readonly FolderType[] = ["string", "number", "bigint", "boolean", "date"];

/** Keeps a listing out of the folders that a filter rules out, whatever type their fields turn out to have. */
export class UnlistedFolders {
  private readonly filter: Filter;
  private readonly skipped: FolderFields[] = [];

  constructor(filter: Filter) {
    this.filter = filter;
  }

  readonly enters = (folder: string, root: string): boolean => {
    const fields = folderFields(root, `${folder}/`);
    const readings = fields.flatMap(([name, text]) =>
      TYPES.filter((type) => text === null || spells(text, type)).map((type) => [name, text, type] as const),
    );
    if (fields.length === 0 || folderCouldPass(this.filter, readings, { excluded: new Set(), mayBeOther: true }))
      return true;
    this.skipped.push(fields);
    return false;
  };

  /** Whether the files that were listed bear out that the others could be left. */
  areSafe(files: readonly Split[], { excluded }: FolderRules): boolean {
    const textsOf = (all: readonly FolderFields[], name: string): string[] =>
      all.flatMap((fields) => fields.flatMap(([field, text]) => (field === name && text !== null ? [text] : [])));
    const listed = files.map(({ fields }) => fields);
    const keepsType = (name: string): boolean =>
      inferredType(textsOf(listed, name)) === inferredType(textsOf([...listed, ...this.skipped], name));
    const names = new Set(this.skipped.flat().map(([name]) => name));
    return (
      names.size === 0 || (files.length > 0 && names.values().every((name) => !excluded.has(name) && keepsType(name)))
    );
  }

  get isEmpty(): boolean {
    return this.skipped.length === 0;
  }
}
