import { cached } from "@hibana/runtime";
import type { Cursor, DescribeColumn, FieldPath } from "@hibana/task";
import { folderValue } from "../hive.ts";
import type { OpenFile } from "../read/bytes.ts";
import type { OpenSplit } from "../read/split.ts";
import { type Extent, readFooter } from "./footer.ts";
import { typeRead } from "./from-stored.ts";
import { middleOf, type RowGroup, readGroups, type Selection } from "./groups.ts";
import { groupsWithoutMatches } from "./scout.ts";
import { factsAt } from "./statistics.ts";
import type { ReadAs } from "./survey.ts";
import type { Struct, Type } from "./types.ts";

function typeAt(table: Type | undefined, [name, ...rest]: FieldPath): Type | undefined {
  if (name === undefined) return table;
  return table?.kind === "struct" ? typeAt(table.fields.find(([own]) => own === name)?.[1], rest) : undefined;
}

/** Reads the row groups whose middles lie in the split, unless no row of theirs can pass the filter. */
export function* readSplit(split: OpenSplit<ReadAs>): Cursor {
  const { file, options, start, end, emit } = split;
  const footer = yield* readFooter(split);
  const { root, metadata } = footer;
  const reading = { decimals: options.decimals, timestamps: options.timestamps, metadata };
  // A folder gives a field only to the files that lack it.
  const absent = split.fields.filter(([name]) => !root.children.some((child) => child.name === name));
  const folders = new Map(absent.toReversed().map((field) => [field[0], folderValue(field)]));
  const { fields } = options.table ?? (root.type as Struct);
  const table: Struct = { kind: "struct", fields: fields.filter(([name]) => !folders.has(name)) };
  split.declareTypes((path) => {
    const type = typeAt(table, path);
    return type && typeRead(type, reading);
  });
  const readers = new Map<string, ReturnType<typeof factsAt>>();
  const describe =
    ({ field_1: columns }: RowGroup): DescribeColumn =>
    (path) => {
      const isFolder = path.length === 1 && folders.has(path[0]) && (options.columns?.includes(path[0]) ?? true);
      if (isFolder) return { values: [folders.get(path[0])] };
      const facts = cached(readers, JSON.stringify(path), () => factsAt(root, table, path, reading));
      return facts(({ stored }) => columns[stored.index]?.field_3);
    };
  function reads(group: RowGroup): boolean {
    const middle = middleOf(group);
    const isOwn = middle >= start && (middle < end || end === file.size);
    return isOwn && !split.skips(Number(group.field_3), describe(group));
  }
  const groups = new Set(metadata.field_4.filter(reads));
  const selection: Selection = { within: [0, file.size], table, fields: split.needs.fields, reading, groups, emit };
  for (const group of yield* groupsWithoutMatches(split, footer, selection)) {
    groups.delete(group);
    split.metrics.skippedRecords += Number(group.field_3);
  }
  if (groups.size > 0) yield* readGroups(split, footer, selection);
}

/** Reads a file that a task has staged. Decimals are text, unless the table wants a double. */
export function* readStaged(source: OpenFile, within: Extent, table: Struct, emit: Selection["emit"]): Cursor {
  const footer = yield* readFooter(source, within);
  const reading = { decimals: "string", metadata: footer.metadata } as const;
  const groups = new Set(footer.metadata.field_4);
  yield* readGroups(source, footer, { within, table, fields: true, reading, groups, emit });
}
