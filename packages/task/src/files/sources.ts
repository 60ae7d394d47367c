import { closeSync, openSync, readSync } from "node:fs";
import { type ByteSource, CorruptDataError } from "@hibana/records";
import { type Spans, sliceSpans, spannedBytes } from "../contract/pages.ts";

const READ_AHEAD_BYTES = 512 * 1024;
const NOTHING: Uint8Array = new Uint8Array(0);

/** A buffer that sources read into. Sources that are read one after another can share one. */
export class ReadBuffer {
  private bytes = NOTHING;

  /** At least `length` bytes, which begin with `kept`. */
  take(length: number, kept = NOTHING): Uint8Array {
    if (this.bytes.length < length) this.bytes = new Uint8Array(length + (length >>> 2));
    this.bytes.set(kept);
    return this.bytes;
  }
}

/** Reads parts of a file, one after another. The file is open only during the call. */
export function readSpans(
  path: string,
  spans: Spans,
  target: Uint8Array = new Uint8Array(spannedBytes(spans)),
): Uint8Array {
  const file = openSync(path, "r");
  try {
    let filled = 0;
    for (let i = 0; i < spans.length; i += 2) {
      for (let done = 0; done < spans[i + 1]; ) {
        const count = readSync(file, target, filled, spans[i + 1] - done, spans[i] + done);
        if (count === 0) throw new CorruptDataError("the file is truncated");
        done += count;
        filled += count;
      }
    }
    return target.subarray(0, filled);
  } finally {
    closeSync(file);
  }
}

/** Streams parts of a file, such as `[0, length]`. It holds no descriptor, so it can be abandoned at any point. */
export function fileSource(path: string, spans: Spans, buffer = new ReadBuffer()): ByteSource {
  const total = spannedBytes(spans);
  let loaded = 0;
  let unread = NOTHING;
  return (length) => {
    if (unread.length < length && loaded < total) {
      const count = Math.min(Math.max(length - unread.length, READ_AHEAD_BYTES), total - loaded);
      const bytes = buffer.take(unread.length + count, unread);
      readSpans(path, sliceSpans(spans, loaded, count), bytes.subarray(unread.length));
      loaded += count;
      unread = bytes.subarray(0, unread.length + count);
    }
    const next = unread.subarray(0, length);
    unread = unread.subarray(length);
    return next;
  };
}

/** Streams pieces of memory. Only what straddles two pieces is copied. */
export function piecesSource(pieces: Iterable<Uint8Array>, buffer = new ReadBuffer()): ByteSource {
  const iterator = pieces[Symbol.iterator]();
  let unread = NOTHING;
  return joiningSource((length) => {
    while (unread.length === 0) {
      const next = iterator.next();
      if (next.done) return NOTHING;
      unread = next.value;
    }
    const taken = unread.subarray(0, length);
    unread = unread.subarray(length);
    return taken;
  }, buffer);
}

/** Makes a source of `take`, which may give fewer bytes than it is asked for, but gives none only at the end. */
export function joiningSource(take: (length: number) => Uint8Array, buffer = new ReadBuffer()): ByteSource {
  return (length) => {
    const first = length === 0 ? NOTHING : take(length);
    if (first.length === length || first.length === 0) return first;
    const joined = buffer.take(length, first);
    let filled = first.length;
    while (filled < length) {
      const more = take(length - filled);
      if (more.length === 0) break;
      joined.set(more, filled);
      filled += more.length;
    }
    return joined.subarray(0, filled);
  };
}
