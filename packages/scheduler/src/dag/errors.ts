import { JobAbortedError, type RddNode } from "@hibana/core";
import type { ActiveJob, Stage } from "./stage.ts";

function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(bytes) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["bytes", "KiB", "MiB", "GiB"][power]}`;
}

export function resultTooLarge({ request, resultBytes, remaining }: ActiveJob): JobAbortedError {
  const total = request.partitions.length;
  return new JobAbortedError({
    message:
      `The results of ${request.operation} at ${request.callSite} passed driver.maxResultSize ` +
      `(${formatBytes(request.maxResultBytes)}): ${total - remaining + 1} of ${total} partitions came to ` +
      `${formatBytes(resultBytes)}. Read them one at a time with toLocalIterator(), save them to files ` +
      "(saveAsTextFile, saveAsParquet), or raise the limit.",
  });
}

export function tooManyAttempts(stage: Stage, lastFailure: string): JobAbortedError {
  return new JobAbortedError({
    message:
      `${stage.label} could not read its shuffled input in ${stage.failedAttempts} attempts ` +
      `(stage.maxConsecutiveAttempts). The last failure: ${lastFailure}`,
  });
}

export type Rerun = Pick<RddNode, "operation" | "callSite">;

export function cannotRollBack(result: Stage, rerun: Rerun): JobAbortedError {
  return new JobAbortedError({
    message:
      `Output of ${rerun.operation} at ${rerun.callSite} was lost, and may differ when it is computed again. ${result.label} has already used ` +
      "part of the old output, so going on could lose or double records. Run the action again, or checkpoint() the " +
      `dataset before ${rerun.operation}.`,
    needsRerun: true,
  });
}

export function cacheChanged(rdd: RddNode, partition: number): JobAbortedError {
  return new JobAbortedError({
    message:
      `Partition ${partition} of the cached ${rdd.operation} at ${rdd.callSite} was lost or did not fit in memory, and ` +
      "came out differently when it was computed again, so this action would disagree with what has used it before. " +
      "Its functions depend on chance, the time or something outside. Use persist(StorageLevel.MEMORY_AND_DISK) if " +
      "memory is short, or checkpoint(), which outlives executors too.",
  });
}

export function cannotContinue(result: Stage): JobAbortedError {
  return new JobAbortedError({
    message:
      `${result.label} has already read some partitions, and their input has since been computed again in a way that may ` +
      "differ, so going on could lose or double records. Run it again, or checkpoint() the dataset first.",
  });
}

export function cannotPlan(label: string, cause: unknown): JobAbortedError {
  return new JobAbortedError({ message: `${label} could not be planned: ${cause}`, cause });
}
