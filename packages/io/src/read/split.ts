import type { FileEntry, FileStore, ReadOptions } from "@hibana/core";
import { type Cursor, type Operation, partitionData, type TaskMetrics } from "@hibana/task";
import type { FolderFields } from "../hive.ts";
import { connect, type StoreRef } from "../stores/connect.ts";

/** The records of a file that begin after `start` and no later than `end`. One that starts at 0 has the first too. */
export interface Split {
  readonly scheme: string;
  readonly file: FileEntry;
  readonly start: number;
  readonly end: number;
  readonly fields: FolderFields;
}

export interface SourceOptions extends Omit<ReadOptions, "schema" | "onBadRecord"> {
  readonly stores: Readonly<Record<string, StoreRef>>;
  readonly encoding: string;
  /** The largest record, and the setting that says so. */
  readonly limit: { readonly bytes: number; readonly setting: string };
}

interface Closable {
  close(): void;
}

/** A split that a task is reading. */
export interface OpenSplit extends Split {
  readonly store: FileStore;
  readonly options: SourceOptions;
  readonly metrics: TaskMetrics;
  /** Closed when the split ends. */
  readonly readers: Set<Closable>;
}

export function closeAll(readers: Set<Closable>): void {
  for (const reader of readers) reader.close();
  readers.clear();
}

/** Reads a partition's splits in turn. */
export function* readSplits(operation: Operation<SourceOptions>, read: (split: OpenSplit) => Cursor): Cursor {
  const { task, options } = operation;
  const readers = new Set<Closable>();
  const stores = new Map<string, FileStore>();
  task.defer(() => closeAll(readers));
  try {
    for (const split of partitionData(operation) as readonly Split[]) {
      const store = stores.get(split.scheme) ?? (yield* connect(options.stores[split.scheme]));
      stores.set(split.scheme, store);
      for (const step of read({ ...split, store, options, metrics: task.metrics, readers })) {
        if (!(step instanceof Promise)) task.metrics.inputRecords += step.length;
        yield step;
      }
      closeAll(readers);
    }
  } finally {
    closeAll(readers);
  }
}
