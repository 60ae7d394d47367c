import type { ReadRequest, Settings } from "@hibana/core";
import type { Split } from "../read/split.ts";

/** A file's last split may be this much larger than the others, as in Hadoop. */
const SLACK = 0.1;
/** Unless more partitions are asked for, it is not worth cutting finer to keep more cores busy. */
const SMALLEST_USEFUL_SPLIT = 4 * 1024 * 1024;
/** Up to this many splits each get a partition, as in Spark. */
const FEW_SPLITS = 32;

function cut(whole: Split, goalBytes: number, maxBytes: number): Split[] {
  const { size } = whole.file;
  const count = Math.max(1, Math.ceil(size / Math.min(goalBytes, maxBytes) - SLACK));
  const step = goalBytes <= maxBytes ? goalBytes : size / count;
  return Array.from({ length: count }, (_, index) => ({
    ...whole,
    start: Math.floor(index * step),
    end: index === count - 1 ? size : Math.floor((index + 1) * step),
  }));
}

/** Groups neighbouring small splits into partitions of about equal cost. */
function pack(splits: readonly Split[], wanted: number, maxBytes: number, openCostBytes: number): Split[][] {
  const costOf = (split: Split): number => split.end - split.start + openCostBytes;
  const capacity = Math.min(maxBytes, splits.reduce((sum, split) => sum + costOf(split), 0) / wanted);
  const partitions: Split[][] = [];
  let filled = Infinity;
  for (const [index, split] of splits.entries()) {
    filled += costOf(split);
    if (filled > capacity || partitions.length + splits.length - index <= wanted) {
      partitions.push([]);
      filled = costOf(split);
    }
    partitions[partitions.length - 1].push(split);
  }
  return partitions;
}

/** Cuts whole files at the size that gives Spark's partition counts. */
export function partitionsOf(
  files: readonly Split[],
  canCut: (file: Split) => boolean,
  config: Settings,
  { options, defaultParallelism }: ReadRequest,
): Split[][] {
  const totalBytes = files.reduce((sum, { file }) => sum + file.size, 0);
  const useful = Math.min(defaultParallelism, Math.max(2, Math.floor(totalBytes / SMALLEST_USEFUL_SPLIT)));
  const goalBytes = Math.max(1, Math.floor(totalBytes / Math.max(1, options.minPartitions ?? useful)));
  const maxBytes = config.get("files.maxPartitionBytes");
  const splits = files.flatMap((whole) => (canCut(whole) ? cut(whole, goalBytes, maxBytes) : [whole]));
  const wanted = Math.max(FEW_SPLITS, options.minPartitions ?? 0, 2 * defaultParallelism);
  return pack(splits, wanted, maxBytes, config.get("files.openCostInBytes"));
}
