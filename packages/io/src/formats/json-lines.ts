import { toJson } from "@hibana/task";
import type { Format } from "../format.ts";
import { hasLongInteger, parseExactly } from "../json.ts";
import { parseLines } from "../read/lines.ts";
import { messageOf } from "../settle.ts";

const reasonOf = (error: unknown): string => `each line must hold one whole JSON value (${messageOf(error)})`;

export const jsonLines: Format = {
  read: (split) => parseLines(split, (text) => (hasLongInteger(text) ? parseExactly : JSON.parse), reasonOf),
  splittable: true,
  write: (part) => part.lines(toJson),
  extension: ".jsonl",
};
