import type { Operator } from "@hibana/task";
import { toJson } from "../json.ts";
import { readRows } from "../parquet/reader.ts";
import { type RecordArgs, readRecords } from "../read/records.ts";
import type { SourceOptions } from "../read/split.ts";
import { settle } from "../settle.ts";

export const read: Operator<SourceOptions, RecordArgs> = (operation) =>
  readRecords(operation, "row", function* (split, emit) {
    const { file, options, start, end } = split;
    if (file.size === 0) return;
    const columns = options.columns?.filter((name) => !split.fields.some(([field]) => field === name));
    const owns = (position: number): boolean => position >= start && (position < end || end === file.size);
    for (const step of readRows(split, { columns, timestamps: options.timestamps, within: [0, file.size], owns })) {
      if (step instanceof Promise) yield step;
      else {
        const { records, firstRow } = step;
        yield* emit([...records], (index) => settle({ line: firstRow + index + 1, text: toJson(records[index]) }));
      }
    }
  });
