import type { Filter } from "@hibana/task";
import { folderFields } from "../hive.ts";
import { folderCouldPass } from "./narrow.ts";

/**
 * Keeps a listing out of the folders that a filter rules out. Their fields must be text, and the records' own must be
 * known without a look: even a folder that Hibana saved may have been given other files since.
 */
export class UnlistedFolders {
  private readonly filter: Filter;
  private readonly ownFields: ReadonlySet<string>;
  isEmpty = true;

  constructor(filter: Filter, ownFields: readonly string[]) {
    this.filter = filter;
    this.ownFields = new Set(ownFields);
  }

  readonly enters = (folder: string, root: string): boolean => {
    const fields = folderFields(root, `${folder}/`);
    if (fields.length === 0 || folderCouldPass(this.filter, fields, { excluded: this.ownFields, mayBeOther: true }))
      return true;
    this.isEmpty = false;
    return false;
  };
}
