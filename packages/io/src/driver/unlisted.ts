import type { Filter } from "@hibana/task";
import { folderFields } from "../hive.ts";
import type { Split } from "../read/split.ts";
import { type FolderRules, folderCouldPass } from "./narrow.ts";

/** Keeps a listing out of the folders that a filter rules out. Their fields must be text. */
export class UnlistedFolders {
  private readonly filter: Filter;
  /** The fields of the folders that were left out. */
  private readonly names = new Set<string>();

  constructor(filter: Filter) {
    this.filter = filter;
  }

  readonly enters = (folder: string, root: string): boolean => {
    const fields = folderFields(root, `${folder}/`);
    if (fields.length === 0 || folderCouldPass(this.filter, fields, { excluded: new Set(), mayBeOther: true }))
      return true;
    for (const [name] of fields) this.names.add(name);
    return false;
  };

  /** Whether the files that were listed bear out that the others could be left. */
  areSafe(files: readonly Split[], { excluded }: FolderRules): boolean {
    return this.isEmpty || (files.length > 0 && this.names.isDisjointFrom(excluded));
  }

  get isEmpty(): boolean {
    return this.names.size === 0;
  }
}
