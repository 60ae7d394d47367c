import { requireExport } from "@hibana/closure";
import type { FileStore, FileWriter } from "@hibana/core";
import type { Batch } from "@hibana/records";
import { PermanentError, type Task, type Waiting, wait } from "@hibana/task";
import type { TaskFormat } from "../driver/formats.ts";
import type { Format, Output, PartOptions } from "../format.ts";
import { childOf } from "../paths.ts";
import { settle } from "../settle.ts";
import { connect, type StoreRef } from "../stores/connect.ts";
import { SHARED_FOLDER_ADVICE } from "../stores/local.ts";
import { lineEncoder } from "./lines.ts";
import { sizedPart } from "./sized.ts";

/** The job's own hidden folder. Only the driver moves files out of it. */
export interface StagingRef {
  readonly store: StoreRef;
  readonly folder: string;
  /** A file that the driver made there. */
  readonly marker: string;
}

export interface SavePlan extends TaskFormat {
  readonly staging: StagingRef;
  readonly options: PartOptions;
  /** For a rewrite, each partition's files that lack the output's final columns. */
  readonly misfits?: ReadonlyArray<readonly StagedFile[]>;
}

export interface StagedFile {
  readonly path: string;
  /** The `key=value/` folders that it belongs in, or nothing. */
  readonly folder: string;
  readonly detail: unknown;
  readonly records: number;
  /** As it is stored. */
  readonly bytes: number;
}

export interface OpenPart<Result = StagedFile[]> {
  write(batch: Batch): Waiting<void>;
  close(): Waiting<Result>;
}

export interface OpenFilePart extends OpenPart<StagedFile> {
  readonly size: Pick<StagedFile, "records" | "bytes">;
  readonly hasEnding: boolean;
  /** Writes what is held back, for a file that does that. */
  readonly flush: (() => Waiting<void>) | undefined;
}

export type CreateFile = (folder: string) => Waiting<OpenFilePart>;

export type CreatePart = (folder: string) => Waiting<OpenPart>;

/** Runs one attempt's work. The files that it makes are removed unless it ends, and is allowed to commit them. */
export function* staged<Result>(
  task: Task,
  { staging, options, settings, format: ref }: SavePlan,
  work: (create: CreatePart, format: Format, store: FileStore) => Waiting<Result>,
): Waiting<Result> {
  const format = requireExport(ref) as Required<Format>;
  const store = yield* connect(staging.store);
  if (!(yield* settle(store.stat(staging.marker)))) {
    const advice = staging.store === "local" ? SHARED_FOLDER_ADVICE : "Something has removed it.";
    const problem = `Executor ${task.host.executorId} cannot see the driver's folder ${staging.folder}.`;
    throw new PermanentError(`${problem} ${advice}`);
  }
  /** A closed file's writer is let go, with its buffers. */
  const writers = new Map<string, FileWriter | undefined>();
  let committed = false;

  async function discard(): Promise<void> {
    await Promise.allSettled(
      Array.from(writers, async ([path, writer]) => {
        await writer?.abort();
        await store.remove(path);
      }),
    );
    // An attempt that outlived its job may have made the folder again.
    await store.prune?.(staging.folder);
  }

  function* create(folder: string): Waiting<OpenFilePart> {
    const path = childOf(staging.folder, `${task.launch.taskId}-${writers.size}`);
    const file = yield* settle(store.create(path));
    const size = { records: 0, bytes: 0 };
    let writer: FileWriter & { flush?(): Promise<void> } = {
      write(bytes) {
        size.bytes += bytes.length;
        task.metrics.outputBytes += bytes.length;
        return file.write(bytes);
      },
      close: () => file.close(),
      abort: () => file.abort(),
    };
    writers.set(path, writer);
    if (options.compression && !format.ownsCompression) {
      writer = (yield* wait(import("./compress.ts"))).compressing(writer, options.compression);
      writers.set(path, writer);
    }
    const output: Output = (bytes) => settle(writer.write(bytes));
    const part = { options, settings, output, lines: lineEncoder.bind(null, output) };
    const encoder = yield* settle(format.write(part));
    function* flush(): Waiting<void> {
      if (encoder.flush) yield* encoder.flush();
      yield* settle(writer.flush?.());
    }
    return {
      size,
      hasEnding: encoder.end !== undefined,
      flush: encoder.flush || writer.flush ? flush : undefined,
      write(batch) {
        size.records += batch.length;
        return encoder.write(batch);
      },
      *close() {
        const detail = encoder.end ? yield* encoder.end() : undefined;
        yield* settle(writer.close());
        writers.set(path, undefined);
        return { path, folder, detail, ...size };
      },
    };
  }

  task.defer(() => (committed ? undefined : discard()));
  const result = yield* work((folder) => sizedPart(create, folder, options), format, store);
  task.claimCommit();
  committed = true;
  return result;
}
