import { allocate, recycle } from "@hibana/records";
import { PermanentError, type Waiting } from "@hibana/task";
import type { OpenFile } from "../read/bytes.ts";
import { settle } from "../settle.ts";
import type { Extent } from "./footer.ts";

/** Reading a gap of this size costs less than another request. */
const MAX_GAP_BYTES = 16 * 1024;
const MAX_REQUESTS = 16;

/** Runs several reads side by side, without waiting if none of them does. */
export function* together<Result>(works: readonly Waiting<Result>[]): Waiting<Result[]> {
  const results: Result[] = [];
  const failures: unknown[] = [];
  let next = 0;
  function work(index: number): Promise<void> | undefined {
    try {
      for (; index < works.length && failures.length === 0; index = next++) {
        const step = works[index].next();
        if (!step.done) return step.value.then(() => work(index));
        results[index] = step.value;
      }
    } catch (error) {
      failures.push(error);
    }
    return undefined;
  }
  const waits = Array.from({ length: MAX_REQUESTS }, () => work(next++));
  if (waits.some(Boolean)) yield Promise.all(waits);
  if (failures.length > 0) throw failures[0];
  return results;
}

function* readInto(source: OpenFile, start: number, target: Uint8Array): Waiting<void> {
  const reader = yield* settle(source.store.open(source.file, start, start + target.length));
  source.readers.add(reader);
  reader.fill?.(target);
  for (let filled = reader.fill ? target.length : 0; filled < target.length; ) {
    const chunk = yield* settle(reader.read());
    if (!chunk) throw new PermanentError(`${source.file.path} is shorter than when it was listed.`);
    target.set(chunk.subarray(0, target.length - filled), filled);
    filled += chunk.length;
  }
  source.metrics.inputBytes += target.length;
  source.readers.delete(reader);
  reader.close();
}

export function* readRange(source: OpenFile, start: number, end: number): Waiting<Uint8Array> {
  const bytes = new Uint8Array(end - start);
  yield* readInto(source, start, bytes);
  return bytes;
}

/** Some ranges of a file, on their way into memory. */
export interface Fetch {
  /** Waits for the bytes of each range. */
  ranges(): Waiting<Uint8Array[]>;
  /** Gives the memory back. Call it only after `ranges`, and when nothing views them any more. */
  release(): void;
  /** Whether the store has kept it waiting. */
  readonly isRemote: boolean;
}

/** Starts to read. Neighbouring ranges share a request. */
export function fetchRanges(source: OpenFile, ranges: readonly Extent[]): Fetch {
  const requests: [start: number, end: number][] = [];
  const requestOf = new Map<Extent, number>();
  for (const range of ranges.toSorted((a, b) => a[0] - b[0])) {
    const last = requests.at(-1);
    if (last && range[0] <= last[1] + MAX_GAP_BYTES) last[1] = Math.max(last[1], range[1]);
    else requests.push([...range]);
    requestOf.set(range, requests.length - 1);
  }
  const replies = requests.map(([start, end]) => allocate(Uint8Array, end - start));
  const work = together(requests.map(([start], index) => readInto(source, start, replies[index])));
  const first = work.next();
  return {
    isRemote: !first.done,
    *ranges() {
      if (!first.done) yield first.value;
      yield* work;
      return ranges.map((range) => {
        const index = requestOf.get(range) as number;
        return replies[index].subarray(range[0] - requests[index][0], range[1] - requests[index][0]);
      });
    },
    release: () => replies.forEach(recycle),
  };
}
