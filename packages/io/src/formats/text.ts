import { rows } from "@hibana/records";
import { toText } from "@hibana/task";
import type { Format } from "../format.ts";
import { areNative } from "../lines/natives.ts";
import { readAdvancing } from "../lines/read.ts";
import { contentEncoding } from "../read/content.ts";
import { readLines } from "../read/lines.ts";

export const text: Format = {
  read(split) {
    const { pathField, encoding } = split.options;
    if (split.textSteps && contentEncoding(encoding) === "utf-8" && areNative())
      return readAdvancing(split, split.textSteps);
    if (pathField === undefined) return readLines(split, (lines) => [rows(lines)]);
    return readLines(split, (lines) => [rows(lines.map((value) => ({ value, [pathField]: split.file.path })))]);
  },
  sharedOptions: ["encoding", "pathField"],
  splittable: true,
  skimmable: true,
  write: (part) => part.lines((record) => (Array.isArray(record) ? record.map(toText).join(",") : toText(record))),
};
