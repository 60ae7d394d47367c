import type { FileEntry, FileReader, FileStore } from "@hibana/core";
import { type Cursor, type Operation, partitionData, type Task } from "@hibana/task";
import { connect, type StoreRef } from "../stores/connect.ts";

/** The records of a file that begin after `start` and no later than `end`. One that starts at 0 has the first too. */
export interface Split {
  readonly scheme: string;
  readonly file: FileEntry;
  readonly start: number;
  readonly end: number;
}

export interface SourceOptions {
  readonly stores: Readonly<Record<string, StoreRef>>;
  readonly encoding: string;
  readonly maxRecordSize: number;
}

/** A split that a task is reading. */
export interface OpenSplit extends Split {
  readonly store: FileStore;
  readonly task: Pick<Task, "metrics">;
  /** Closed when the split ends. */
  readonly readers: Set<FileReader>;
}

export function closeAll(readers: Set<FileReader>): void {
  for (const reader of readers) reader.close();
  readers.clear();
}

/** Reads a partition's splits in turn. */
export function* readSplits(operation: Operation<SourceOptions>, read: (split: OpenSplit) => Cursor): Cursor {
  const { task, options } = operation;
  const readers = new Set<FileReader>();
  const stores = new Map<string, FileStore>();
  task.defer(() => closeAll(readers));
  try {
    for (const split of partitionData(operation) as readonly Split[]) {
      const store = stores.get(split.scheme) ?? (yield* connect(options.stores[split.scheme]));
      stores.set(split.scheme, store);
      for (const step of read({ ...split, store, task, readers })) {
        if (!(step instanceof Promise)) task.metrics.inputRecords += step.length;
        yield step;
      }
      closeAll(readers);
    }
  } finally {
    closeAll(readers);
  }
}
