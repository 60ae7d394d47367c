import { toJson } from "@hibana/task";
import type { Format } from "../format.ts";
import { parseLines } from "../read/lines.ts";
import { messageOf } from "../settle.ts";

/** Whether the text may hold an integer that a number cannot. It looks at one character in 16 until it finds a digit. */
function hasLongInteger(text: string): boolean {
  const isDigit = (index: number): boolean => text.charCodeAt(index) >= 48 && text.charCodeAt(index) <= 57;
  for (let index = 15; index < text.length; index += 16) {
    if (!isDigit(index)) continue;
    let start = index;
    while (start > 0 && isDigit(start - 1)) start--;
    while (index + 1 < text.length && isDigit(index + 1)) index++;
    if (index - start >= 15 && text[start - 1] !== "." && text[start - 1] !== '"') return true;
  }
  return false;
}

function reviveLongInteger(_key: string, value: unknown, context?: { source: string }): unknown {
  if (typeof value !== "number" || Number.isSafeInteger(value) || !context) return value;
  return /^-?\d+$/.test(context.source) ? BigInt(context.source) : value;
}

/** Like `JSON.parse`, but an integer beyond 2^53 becomes a bigint instead of being rounded. */
function parseExactly(text: string): unknown {
  return JSON.parse(text, hasLongInteger(text) ? reviveLongInteger : undefined);
}

const reasonOf = (error: unknown): string => `each line must hold one whole JSON value (${messageOf(error)})`;

export const jsonLines: Format = {
  read: (split) => parseLines(split, (text) => (hasLongInteger(text) ? parseExactly : JSON.parse), reasonOf),
  splittable: true,
  write: (part) => part.lines(toJson),
  extension: ".jsonl",
};
