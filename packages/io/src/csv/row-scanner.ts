import { memoized } from "@hibana/records";
import { type Demand, demandOf } from "@hibana/task";
import { CR, LF } from "../read/blocks.ts";
import { advanceTo, byteBelow, byteEqualTo, compileScan, MISFIT } from "../scan/code.ts";
import type { Learner, Scanner, Slot } from "../scan/grammar.ts";
import type { Escaping } from "./formulas.ts";
import type { Layout } from "./layout.ts";
import type { Dialect } from "./scanner.ts";

/** Larger code is not optimised. */
const MAX_COLUMNS = 300;

/** Whether `trim` might remove the character that this byte is part of. */
const mayBeSpace = (byte: number): boolean => byte <= 32 || byte >= 128;

/** Whether a row may be blank, or the header again. The library's reader tells. */
function mayBeNoRecord(bytes: Uint8Array, start: number, end: number, delimiter: number, header: Uint8Array): boolean {
  for (let at = start; header.length > 0 && at + header.length <= end; at++) {
    let same = 0;
    while (same < header.length && bytes[at + same] === header[same]) same++;
    if (same === header.length) return true;
    if (!mayBeSpace(bytes[at])) break;
  }
  for (let at = start; at < end; at++) {
    const byte = bytes[at];
    if (byte !== delimiter && !mayBeSpace(byte)) return false;
  }
  return true;
}

function cellCode({ delimiter, quote, escape: mark }: Dialect, allowsQuotes: boolean, allowsBreaks: boolean): string {
  const separator = delimiter.charCodeAt(0);
  const isBreak = `c === ${LF} || c === ${CR}`;
  const plain = `for (;; p++) {\n${advanceTo(byteEqualTo(separator), byteBelow(CR + 1))}c = b[p];
if (c === ${separator} || ${isBreak}) break;\n}\n`;
  if (!quote) return plain;
  const code = quote.charCodeAt(0);
  if (!allowsQuotes) return `if (b[p] === ${code}) ${MISFIT};\n${plain}`;
  const stops = [byteEqualTo(code), byteBelow(CR + 1), ...(mark ? [byteEqualTo(mark.charCodeAt(0))] : [])];
  return `if (b[p] === ${code}) for (p++; ; p++) {\n${advanceTo(...stops)}if (p >= end) ${MISFIT};
c = b[p];
if (c === ${code}) { if ((c = b[++p]) !== ${code}) break; }
${mark ? `else if (c === ${mark.charCodeAt(0)}) { c = b[++p]; if (${isBreak}) ${MISFIT}; }` : ""}
else if (${isBreak}) ${allowsBreaks ? `breaks += c === ${CR} && b[p + 1] === ${LF} ? 0 : 1` : MISFIT};
} else ${plain}`;
}

/**
 * Scans rows of the header's width, or with empty cells past it. With no header it scans rows of `arrayLength` cells.
 * `allowsBreaks` is whether a quoted cell may span lines.
 */
function rowScanner(layout: Layout, demand: Demand, allowsBreaks: boolean, arrayLength?: number): Scanner {
  const { dialect, isSpaced, headerBytes } = layout;
  const names = layout.names ?? Array.from({ length: arrayLength ?? 0 }, (_, column) => String(column));
  const delimiter = dialect.delimiter.charCodeAt(0);
  const fields: Slot[] = [];
  const cells = names.map((name, column) => {
    const isAfterSpace = isSpaced && column > 0;
    const before =
      column === 0 ? "" : `if (c !== ${delimiter}) ${MISFIT};\np++;\n${isAfterSpace ? "if (b[p] === 32) p++;\n" : ""}`;
    const cell = cellCode(dialect, !isAfterSpace, allowsBreaks);
    if (demandOf(demand, name) === undefined) return before + cell;
    const index = fields.length * 2;
    fields.push({ name, index });
    return `${before}spans[at + ${index}] = p;\n${cell}spans[at + ${index + 1}] = p;\n`;
  });
  const record = `${cells.join("")}${layout.names ? `while (b[p] === ${delimiter}) p++;` : ""}
c = b[start];
if ((c <= 32 || c >= 128 || c === ${delimiter} || c === ${headerBytes[0] ?? 0}) && mayBeNoRecord(b, start, p, ${delimiter}, header)) ${MISFIT};`;
  const width = fields.length * 2;
  return { fields, width, arrayLength, scan: compileScan(record, width, { mayBeNoRecord, header: headerBytes }) };
}

export function canScanRows({ names, dialect, isSpaced }: Layout, escaping: Escaping): boolean {
  if (isSpaced && escaping !== "none") return false;
  return (names?.length ?? 0) <= MAX_COLUMNS && dialect.delimiter !== " ";
}

/** A header says all there is to learn. Without one, there is the width that most rows have. */
export function rowLearner(layout: Layout, demand: Demand, allowsBreaks: boolean): Learner {
  const scannerFor = memoized((width) => rowScanner(layout, demand, allowsBreaks, Number(width) || undefined));
  if (layout.names) return { learn() {}, scanner: () => scannerFor("") };
  const counts = new Map<number, number>();
  return {
    learn(record) {
      const { length } = record as string[];
      if (length <= MAX_COLUMNS) counts.set(length, (counts.get(length) ?? 0) + 1);
    },
    scanner() {
      const [commonest] = [...counts].sort((a, b) => b[1] - a[1]);
      return commonest && scannerFor(String(commonest[0]));
    },
  };
}
