import { generate, memoized } from "@hibana/records";
import type { Scanner } from "./grammar.ts";

// Pieces of scanners' source. There `b` and `v` are the bytes and their view, `p` is the position, `at` is the row's
// place in `spans`, `breaks` counts the line breaks inside it, and `w` and `c` are scratch.
// Text from a file appears in them only as numbers.

const inEachByte = (byte: number): number => Math.imul(byte, 0x01010101);

/** Sets the top bit in the first byte of `w` that, with the `flipped` bits flipped, is below `limit`. */
export function byteBelow(limit: number, flipped = 0): string {
  return `(w ^ ${inEachByte(flipped)}) - ${inEachByte(limit)}`;
}

export const byteEqualTo = (byte: number): string => byteBelow(1, byte);

/** Moves to the first ASCII byte that one of these tests finds, looking at four at a time. */
export function advanceTo(...tests: readonly string[]): string {
  const found = `((${tests.join(") | (")})) & ~w & ${inEachByte(0x80)}`;
  return `for (; w = v.getInt32(p, true), (w = ${found}) === 0; p += 4);
p += (32 - Math.clz32((w - 1) & ~w)) >> 3;\n`;
}

/** Whether the text is at the position. It has no NUL, so eight bytes of it equal only themselves as a double. */
export function isAt(text: string): string {
  const bytes = Buffer.from(text);
  const size = [8, 4, 2, 1].find((fitting) => fitting <= bytes.length) ?? 1;
  const tests = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) => {
    const at = Math.min(index * size, bytes.length - size);
    if (size === 1) return `b[p] === ${bytes[0]}`;
    if (size === 8) return `v.getFloat64(p + ${at}, true) === ${bytes.readDoubleLE(at)}`;
    return `v.getInt${size * 8}(p + ${at}, true) === ${bytes.readIntLE(at, size)}`;
  });
  return tests.join(" && ");
}

/** Moves past the text, or runs `fail`. */
export function expecting(text: string, fail: string): string {
  return text === "" ? "" : `if (!(${isAt(text)})) ${fail};\np += ${Buffer.byteLength(text)};\n`;
}

export const MISFIT = "break rows";

const compiled = memoized((source) => generate<(helpers: object) => Scanner["scan"]>("scanner", source));

/** `record` moves to the line break after one record, which began at `start`, or runs `MISFIT`. */
export function compileScan(record: string, width: number, helpers: object): Scanner["scan"] {
  return compiled(`({ ${Object.keys(helpers).join(", ")} }) => (b, v, spans, progress, end, maxRows) => {
let start = progress.position | 0, row = progress.rows | 0;
rows: for (; start < end && row < maxRows; row++) {
const at = row * ${width};
let p = start, w = 0, c = 0, breaks = 0;
${record}
c = b[p++];
if (c === 13) { if (b[p] === 10) p++; } else if (c !== 10) break;
if (breaks > 0) progress.innerBreaks += breaks;
start = p;
}
progress.position = start;
progress.rows = row;
}`)(helpers);
}
