import type { Waiting } from "@hibana/task";
import { type OpenFile, storedRange } from "../read/bytes.ts";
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

/** The bytes of each range. Neighbours share a request. */
export function* readRanges(source: OpenFile, ranges: readonly Extent[]): Waiting<Uint8Array[]> {
  const requests: [start: number, end: number][] = [];
  const requestOf = new Map<Extent, number>();
  for (const range of ranges.toSorted((a, b) => a[0] - b[0])) {
    const last = requests.at(-1);
    if (last && range[0] <= last[1] + MAX_GAP_BYTES) last[1] = Math.max(last[1], range[1]);
    else requests.push([...range]);
    requestOf.set(range, requests.length - 1);
  }
  const replies = yield* together(requests.map(([start, end]) => storedRange(source, start, end)));
  return ranges.map((range) => {
    const index = requestOf.get(range) as number;
    return replies[index].subarray(range[0] - requests[index][0], range[1] - requests[index][0]);
  });
}
