import type { SourceSpec } from "@hibana/core";
import { orElse } from "@hibana/runtime";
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
import type { OwnFields } from "./folder-rules.ts";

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
  own: OwnFields,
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
    const check = (some: typeof comparisons): boolean => {
      if (example) checkComparisons(some, typeAt, `the folders of ${example.file.path}`);
      return true;
    };
    // A folder's type says nothing of a field that records may have themselves.
    const doubted = comparisons.filter((comparison) => !orElse(() => check([comparison]), false));
    const lookForTypes = doubted.length > 0 ? own.look(splits) : undefined;
    if (!lookForTypes) check(doubted.filter(({ path }) => splits.every((split) => own.lacks(split, path[0]))));
    // Any other policy makes something of bad records, even of those that no filter would let through.
    const filter = onBadRecord === "fail" ? wanted : undefined;
    const needs: Needs = {
      fields: fields === true || pathField === undefined ? fields : { ...fields, [pathField]: true },
      filter,
    };
    const couldHold = (folders: FolderFields): boolean =>
      folders.length === 0 || folderCouldPass(filter, folders, rules);
    const unwanted = filter && !opensAll ? splits.filter((split) => !couldHold(split.fields)) : [];
    const skipped = new Set(
      unwanted.filter((split) => !couldHold(split.fields.filter(([name]) => own.lacks(split, name)))),
    );
    // A column's type shows only in a file, so one is opened to check what it is compared with.
    if (skipped.size === splits.length && comparisons.some(({ path }) => !typeAt(path))) skipped.delete(splits[0]);
    const kept =
      skipped.size > 0 ? partitions.map((partition) => partition.filter((split) => !skipped.has(split))) : partitions;
    const [all, left] = [splits, kept.flat()].map((some) => new Set(some.map(({ file }) => file.path)).size);
    const plan: ReadPlan = { ...(compute.options as ReadPlan), needs, comparisons };
    return {
      compute: { ...compute, options: plan } as OperatorCall,
      partitionData: (partition) => kept[partition],
      isEmptyAt: (partition) => kept[partition].length === 0,
      look: lookForTypes ?? own.look(unwanted.filter((split) => !skipped.has(split))),
      skipped: left < all ? `${all - left} of ${all} files by their folders' names` : undefined,
    };
  };
}
