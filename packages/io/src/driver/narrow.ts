import type { SourceSpec } from "@hibana/core";
import {
  type ColumnFacts,
  type Constant,
  checkComparisons,
  couldPass,
  type FieldPath,
  type Filter,
  type Needs,
  type OperatorCall,
  typeOfValue,
} from "@hibana/task";
import { type FolderFields, folderValue } from "../hive.ts";
import type { ReadPlan } from "../read/operator.ts";
import type { Split } from "../read/split.ts";

/** What decides whether a folder's value is that of every record in it. */
export interface FolderRules {
  /** The fields that records may have of their own, or that they are not given. */
  readonly excluded: ReadonlySet<string>;
  /** Whether a record may be no object, and so get no fields. */
  readonly mayBeOther: boolean;
}

function folderAt(fields: FolderFields, [name, ...below]: FieldPath, rules: FolderRules): Constant[] | undefined {
  if (below.length > 0 || rules.excluded.has(name)) return undefined;
  const values = fields.filter(([field]) => field === name).map(folderValue);
  return values.length > 0 ? values : undefined;
}

/** Whether a folder could hold a record that the filter lets through. */
export function folderCouldPass(filter: Filter | undefined, fields: FolderFields, rules: FolderRules): boolean {
  const could = (of: (path: FieldPath) => Constant[] | undefined): boolean =>
    couldPass(filter, (path): ColumnFacts | undefined => {
      const values = path.length > 0 ? of(path) : undefined;
      return path.length > 0 ? values && { values } : { type: "object", mayBeNull: false };
    });
  const valuesAt = (path: FieldPath): Constant[] | undefined => folderAt(fields, path, rules);
  return could(valuesAt) || (rules.mayBeOther && could((path) => valuesAt(path) && [undefined]));
}

/** The same partitions, without the files whose folders rule them out, and with the needs for their format. */
export function narrowing(
  compute: OperatorCall,
  partitions: readonly Split[][],
  rules: FolderRules,
  options: { readonly schema?: unknown; readonly onBadRecord?: unknown; readonly pathField?: string | undefined },
): SourceSpec["narrow"] {
  // A schema sees every field, and may give the records other fields and types.
  if (options.schema) return undefined;
  const { onBadRecord = "fail", pathField } = options;
  return ({ fields, filter: wanted }, comparisons, opensAll) => {
    const splits = partitions.flat();
    const example = splits.find((split) => split.fields.length > 0);
    const typeAt = (path: FieldPath): ReturnType<typeof typeOfValue> | undefined =>
      splits
        .values()
        .flatMap((split) => folderAt(split.fields, path, rules) ?? [])
        .map(typeOfValue)
        .find((type) => type !== "null");
    if (example) checkComparisons(comparisons, typeAt, `the folders of ${example.file.path}`);
    // Any other policy makes something of bad records, even of those that no filter would let through.
    const filter = onBadRecord === "fail" ? wanted : undefined;
    const needs: Needs = {
      fields: fields === true || pathField === undefined ? fields : { ...fields, [pathField]: true },
      filter,
    };
    const isKept = (split: Split): boolean => split.fields.length === 0 || folderCouldPass(filter, split.fields, rules);
    const kept = filter && example && !opensAll ? partitions.map((partition) => partition.filter(isKept)) : partitions;
    const [all, left] = [splits, kept.flat()].map((some) => new Set(some.map(({ file }) => file.path)).size);
    const plan: ReadPlan = { ...(compute.options as ReadPlan), needs, comparisons };
    return {
      compute: { ...compute, options: plan } as OperatorCall,
      partitionData: (partition) => kept[partition],
      isEmptyAt: (partition) => kept[partition].length === 0,
      bytes: kept.flat().reduce((sum, { start, end }) => sum + end - start, 0),
      skipped: left < all ? `${all - left} of ${all} files by their folders' names` : undefined,
    };
  };
}
