import { Column, Kind, memoized } from "@hibana/records";
import { Block } from "./block.ts";
import { Texts } from "./texts.ts";
import { Lists, unsupported, Values } from "./vectors.ts";

// The methods of strings, on texts with no gaps. No character's bytes are found inside another's.

function bytesOf(text: string): Buffer {
  return text.isWellFormed() ? Buffer.from(text) : unsupported();
}

function isAt(bytes: Uint8Array, at: number, wanted: Uint8Array): boolean {
  let same = 0;
  while (same < wanted.length && bytes[at + same] === wanted[same]) same++;
  return same === wanted.length;
}

/** Cuts at each mark where `separator` is, or with none at each mark, or at each run of them. */
function cut(texts: Texts, marks: Int32Array, separator: Uint8Array | undefined, takesRuns: boolean): Lists {
  const { block, bytes, length, starts: firsts, ends: lasts } = texts;
  const [starts, ends] = [block.integers(marks.length + length), block.integers(marks.length + length)];
  const offsets = block.integers(length + 1);
  const width = separator?.length ?? 1;
  const isPlain = width === 1 && !takesRuns;
  let count = 0;
  offsets[0] = 0;
  for (let row = 0, next = 0; row < length; row++) {
    const first = firsts[row];
    const last = lasts[row];
    let start = first;
    while (marks[next] < first) next++;
    for (let mark = marks[next]; mark < last; mark = marks[++next]) {
      if (!isPlain) {
        if (separator && (mark < start || mark + width > last || !isAt(bytes, mark, separator))) continue;
        if (takesRuns && mark === start && start > first) {
          start++;
          continue;
        }
      }
      starts[count] = start;
      ends[count++] = mark;
      start = mark + width;
    }
    starts[count] = start;
    ends[count++] = last;
    offsets[row + 1] = count;
  }
  return Lists.packing(offsets, new Texts(block, starts.subarray(0, count), ends.subarray(0, count)), block.memory);
}

export function split(texts: Texts, separator: string): Lists {
  const bytes = bytesOf(separator);
  return cut(texts, texts.block.positionsOf(bytes[0]), bytes, false);
}

const tableOf = memoized((key) => {
  const pattern = new RegExp(...(JSON.parse(key) as [string, string]));
  return Uint8Array.from({ length: 256 }, (_, byte) => Number(byte < 128 && pattern.test(String.fromCharCode(byte))));
});

export function splitAtAny(texts: Texts, character: string, flags: string, takesRuns: boolean): Lists {
  const { block } = texts;
  // Ignoring case would also let the test for what is not ASCII miss the Kelvin sign.
  if (!block.isAscii && (flags.includes("i") || block.hasWide(character, flags))) unsupported();
  return cut(texts, block.positionsOfAny(tableOf(JSON.stringify([character, flags]))), undefined, takesRuns);
}

const isSpace = (byte: number): boolean => byte === 32 || (byte >= 9 && byte <= 13);

export function trimmed(texts: Texts, atStart: boolean, atEnd: boolean): Texts {
  const { block, bytes, length } = texts;
  if (block.hasWide("\\s")) unsupported();
  const [starts, ends] = [block.integers(length), block.integers(length)];
  for (let row = 0; row < length; row++) {
    let start = texts.starts[row];
    let end = texts.ends[row];
    while (atStart && start < end && isSpace(bytes[start])) start++;
    while (atEnd && start < end && isSpace(bytes[end - 1])) end--;
    starts[row] = start;
    ends[row] = end;
  }
  return new Texts(block, starts, ends);
}

export function inCase({ block, starts, ends }: Texts, method: "toLowerCase" | "toUpperCase"): Texts {
  if (!block.isAscii) unsupported();
  const changed = Buffer.from(block.bytes.toString("latin1", 0, block.length)[method](), "latin1");
  return new Texts(new Block(changed, block.memory), starts, ends);
}

export function tested(texts: Texts, method: "startsWith" | "endsWith" | "includes", text: string): Values {
  const { block, bytes, starts, ends, length } = texts;
  const wanted = bytesOf(text);
  const flags = block.memory.array(Uint8Array, length);
  for (let row = 0, found = -1; row < length; row++) {
    const last = ends[row] - wanted.length;
    if (method === "includes") {
      if (found < starts[row]) found = bytes.indexOf(wanted, starts[row]);
      if (found < 0) found = bytes.length;
      flags[row] = Number(found <= last);
    } else {
      flags[row] = Number(last >= starts[row] && isAt(bytes, method === "endsWith" ? last : starts[row], wanted));
    }
  }
  return new Values(new Column(Kind.boolean, length, flags), block.memory);
}

/** The characters at an index. */
export function charactersAt(texts: Texts, index: number): Texts {
  const { block, length } = texts;
  if (!block.isAscii) unsupported();
  const [starts, ends, gaps] = [block.integers(length), block.integers(length), block.integers(length)];
  for (let row = 0; row < length; row++) {
    const at = texts.starts[row] + index;
    gaps[row] = at < texts.ends[row] ? 0 : -1;
    starts[row] = gaps[row] < 0 ? 0 : at;
    ends[row] = gaps[row] < 0 ? 0 : at + 1;
  }
  return new Texts(block, starts, ends, gaps);
}

/** In UTF-16 units: one for each character, and two for one of four bytes. */
export function unitCounts({ block, bytes, starts, ends, length }: Texts): Int32Array {
  const counts = block.integers(length);
  for (let row = 0; row < length; row++) {
    let count = 0;
    for (let at = starts[row]; at < ends[row]; at++) count += bytes[at] >= 0xf0 ? 2 : bytes[at] >> 6 === 2 ? 0 : 1;
    counts[row] = count;
  }
  return counts;
}
