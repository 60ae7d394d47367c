import type { Skim } from "@hibana/task";
import type { Split } from "./split.ts";

/** With the line that it ends in, a window fits in one chunk of a file. */
const WINDOW_BYTES = 60 * 1024;
/** A skim that reads more than one part in so many saves too little. */
const LEAST_STRIDE = 4;

/** The mean size of a partition, unless its splits are so small that opening them is most of the work. */
export function skimmableBytes(partitions: readonly Split[][]): number | undefined {
  const splits = partitions.flat();
  const bytes = splits.reduce((sum, { start, end }) => sum + end - start, 0);
  return bytes > splits.length * WINDOW_BYTES * LEAST_STRIDE ? bytes / partitions.length : undefined;
}

/** Evenly spaced windows on the splits, which cover the same share of each. It sets the skim's weight to match. */
export function skimmed(splits: readonly Split[], partitionBytes: number, skim: Skim): readonly Split[] {
  const weight = Math.floor(partitionBytes / (skim.places * WINDOW_BYTES));
  if (weight < LEAST_STRIDE) return splits;
  skim.weight = weight;
  return splits.flatMap((split) => {
    const count = Math.ceil((split.end - split.start) / (weight * WINDOW_BYTES));
    const stride = (split.end - split.start) / count;
    return Array.from({ length: count }, (_, index) => {
      const start = split.start + Math.floor((index + 0.5 - 0.5 / weight) * stride);
      return { ...split, start, end: Math.min(split.end, start + Math.ceil(stride / weight)) };
    });
  });
}
