import { type Batch, meanBytes, recordsOf, rows } from "@hibana/records";
import type { Waiting } from "@hibana/task";
import type { PartOptions } from "../format.ts";
import type { CreateFile, OpenFilePart, OpenPart, StagedFile } from "./staging.ts";

/** A file that holds bytes back must be flushed to be measured, which costs compression. So it may stop this far short. */
const HELD_SLACK = 0.1;
/** What is left for the ending and last framing of a file that has those, unless it is seen to need more. */
const ENDING_BYTES = 256;

/**
 * Writes one folder's records of a partition into as many files as the limits ask for. A record's size in a file is
 * foreseen from its size in memory, its weight, and from what the records before it came to.
 */
export function* sizedPart(create: CreateFile, folder: string, options: PartOptions): Waiting<OpenPart> {
  const { maxRecordsPerFile: maxRecords = Infinity, maxBytesPerFile: maxBytes = Infinity } = options;
  const files: StagedFile[] = [];
  let file: OpenFilePart = yield* create(folder);
  const leastEnding = file.hasEnding ? Math.min(ENDING_BYTES, maxBytes / 8) : 0;
  let endingBytes = file.flush ? (maxBytes * HELD_SLACK) / 2 : leastEnding;
  let bytesPerWeight = file.flush ? 1 : Infinity;
  /** The file's bytes when it was last measured, and the weight of what it has been given since. */
  let [measuredBytes, addedWeight] = [0, 0];

  function* measure(): Waiting<void> {
    if (file.flush) yield* file.flush();
    // Small records weigh more than they store, which says nothing of a large one that may come next.
    const least = file.flush ? 0 : 1;
    bytesPerWeight = Math.max(least, (file.size.bytes - measuredBytes) / addedWeight) || bytesPerWeight;
    [measuredBytes, addedWeight] = [file.size.bytes, 0];
  }

  function* closeFile(): Waiting<void> {
    const wasMeasured = addedWeight === 0;
    files.push(yield* file.close());
    const ending = Math.min(maxBytes / 2, 1.25 * (file.size.bytes - measuredBytes));
    if (wasMeasured && maxBytes < Infinity) endingBytes = Math.max(leastEnding, ending);
    [measuredBytes, addedWeight] = [0, 0];
  }

  /** How many of these records go in before the file is measured again. */
  function fitting(records: readonly unknown[], start: number, end: number): { count: number; weight: number } {
    const room = maxBytes - endingBytes - measuredBytes;
    const isNearlyFull = file.size.bytes >= maxBytes - endingBytes || (file.flush && room < maxBytes * HELD_SLACK);
    const allowed = isNearlyFull ? 0 : room / bytesPerWeight - addedWeight;
    const planned = file.flush ? allowed - (room * HELD_SLACK) / bytesPerWeight : allowed / 2;
    let [count, weight] = [0, 0];
    for (; start + count < end; count++) {
      const own = Math.max(1, meanBytes([records[start + count]], 1));
      const isFirst = count === 0 && file.size.records === 0;
      if (!isFirst && weight + own > (count === 0 && addedWeight === 0 ? allowed : planned)) break;
      weight += own;
    }
    return { count, weight };
  }

  function* write(batch: Batch): Waiting<void> {
    if (maxBytes === Infinity && file.size.records + batch.length <= maxRecords) return yield* file.write(batch);
    const records = recordsOf(batch);
    for (let start = 0; start < records.length; ) {
      const end = Math.min(records.length, start + maxRecords - file.size.records);
      const { count, weight } = maxBytes < Infinity ? fitting(records, start, end) : { count: end - start, weight: 0 };
      if (count > 0) {
        yield* file.write(rows(records.slice(start, start + count)));
        start += count;
        addedWeight += weight;
        if (weight > 0 && !file.flush) yield* measure();
      } else if (addedWeight > 0 && end > start) {
        yield* measure();
      } else {
        yield* closeFile();
        file = yield* create(folder);
      }
    }
  }

  return {
    write,
    *close() {
      yield* closeFile();
      return files;
    },
  };
}
