import { operator, StorageLevel, sink } from "@hibana/task";
import * as Effect from "effect/Effect";
import type { JobRequest } from "../driver/jobs.ts";
import type { Work } from "../driver/origin.ts";
import { UsageError } from "../errors.ts";
import type { Dataset } from "./dataset.ts";
import { keepSourceTypes } from "./source-types.ts";

type Submit = <Result>(request: JobRequest<Result>) => Work<Result[]>;

export function persist(dataset: Dataset, level: StorageLevel): void {
  if (!Object.values(StorageLevel).some(({ name }) => name === level?.name)) {
    throw new UsageError({ message: "persist expects a storage level, such as StorageLevel.MEMORY_AND_DISK." });
  }
  // A local checkpoint's blocks are the only copy of its records.
  if (level.name === (dataset.level?.name ?? "NONE") || dataset.checkpoint?.kind === "local") return;
  const { driver } = dataset;
  if (dataset.level) driver.inBackground(driver.dropBlocks(dataset.id));
  dataset.level = level.name === "NONE" ? undefined : level;
  dataset.levelChanges++;
  if (!dataset.isWatched) driver.cleaner.watch(dataset, driver.dropBlocks(dataset.id));
  dataset.isWatched = true;
}

export function markCheckpoint(dataset: Dataset, kind: "reliable" | "local"): void {
  if (dataset.checkpoint) return;
  if (kind === "local" && !dataset.level?.useDisk) persist(dataset, StorageLevel.MEMORY_AND_DISK);
  dataset.checkpoint = { kind, isDone: false, lock: Effect.unsafeMakeSemaphore(1) };
  dataset.driver.pendingCheckpoints.add(new WeakRef(dataset));
}

/** The marked datasets in a lineage, ancestors first. */
function pendingIn(root: Dataset): Dataset[] {
  const { pendingCheckpoints } = root.driver;
  for (const pending of pendingCheckpoints)
    if (pending.deref()?.checkpoint?.isDone !== false) pendingCheckpoints.delete(pending);
  if (pendingCheckpoints.size === 0) return [];
  return root.lineage.filter((dataset) => dataset.checkpoint?.isDone === false).sort((a, b) => a.id - b.id);
}

/** Runs before a job, which then reads the checkpoints: so nothing is computed twice. */
export function runCheckpoints(root: Dataset, submit: Submit): Work<void> {
  return Effect.suspend(() =>
    Effect.forEach(pendingIn(root), (dataset) => runCheckpoint(dataset, submit), { discard: true }),
  );
}

function runCheckpoint(dataset: Dataset, submit: Submit): Work<void> {
  const { driver, checkpoint, numPartitions, partitioning, isSorted } = dataset;
  if (!checkpoint) return Effect.void;
  const origin = {
    operation: checkpoint.kind === "local" ? "localCheckpoint" : "checkpoint",
    callSite: dataset.callSite,
  };
  const write = Effect.gen(function* () {
    if (checkpoint.kind === "local") {
      yield* submit({ origin, dataset, sink: sink("count") });
      return { numPartitions, compute: operator("lostCheckpoint") };
    }
    if (driver.checkpointDir === undefined) {
      return yield* new UsageError({
        message: `checkpoint() at ${origin.callSite} needs sc.setCheckpointDir(dir) first.`,
      });
    }
    const dir = `${driver.checkpointDir}/${driver.services.application.id}/rdd-${dataset.id}`;
    const source = yield* driver.services.files.checkpoint(dir, (sink) => submit({ origin, dataset, sink }));
    if (driver.settings.get("cleaner.referenceTracking.cleanCheckpoints"))
      driver.cleaner.watch(dataset, driver.dropFolder(dir));
    return source;
  });
  const cutLineage = Effect.map(write, (source) => {
    keepSourceTypes(dataset);
    dataset.adopt({
      ...source,
      partitioning,
      isSorted,
      classes: dataset.classesInLineage,
      folders: dataset.foldersRead,
    });
    checkpoint.isDone = true;
  });
  return checkpoint.lock.withPermits(1)(Effect.suspend(() => (checkpoint.isDone ? Effect.void : cutLineage)));
}
