import type { FileStore, FileWriter } from "@hibana/core";
import type { Batch } from "@hibana/records";
import { PermanentError, type Task, type Waiting, wait } from "@hibana/task";
import { type Compression, childOf } from "../paths.ts";
import { settle } from "../settle.ts";
import { connect, type StoreRef } from "../stores/connect.ts";
import { SHARED_FOLDER_ADVICE } from "../stores/local.ts";
import type { Encoder, Output } from "./encoder.ts";

/** The job's own hidden folder. Only the driver moves files out of it. */
export interface StagingRef {
  readonly store: StoreRef;
  readonly folder: string;
  /** A file that the driver made there. */
  readonly marker: string;
}

export interface StagedFile {
  readonly path: string;
  /** The `key=value/` folders that it belongs in, or nothing. */
  readonly folder: string;
  readonly detail: unknown;
}

export interface OpenPart {
  write(batch: Batch): Waiting<void>;
  close(): Waiting<StagedFile>;
}

/** The files that one attempt writes. They are removed unless it gets to commit them. */
export class Staging {
  readonly store: FileStore;
  readonly #task: Task;
  readonly #folder: string;
  readonly #writers = new Map<string, FileWriter>();
  #committed = false;

  static *open(task: Task, ref: StagingRef): Waiting<Staging> {
    const store = yield* connect(ref.store);
    if (yield* settle(store.stat(ref.marker))) return new Staging(task, store, ref.folder);
    const advice = ref.store === "local" ? SHARED_FOLDER_ADVICE : "Something has removed it.";
    throw new PermanentError(
      `Executor ${task.host.executorId} cannot see the driver's folder ${ref.folder}. ${advice}`,
    );
  }

  private constructor(task: Task, store: FileStore, folder: string) {
    this.store = store;
    this.#task = task;
    this.#folder = folder;
    task.defer(() => (this.#committed ? undefined : this.#discard()));
  }

  *create(folder: string, makeEncoder: (output: Output) => Encoder, compression?: Compression): Waiting<OpenPart> {
    const { launch, metrics } = this.#task;
    const path = childOf(this.#folder, `${launch.taskId}-${this.#writers.size}`);
    const file = yield* settle(this.store.create(path));
    this.#writers.set(path, file);
    let writer: FileWriter = {
      write(bytes) {
        metrics.outputBytes += bytes.length;
        return file.write(bytes);
      },
      close: () => file.close(),
      abort: () => file.abort(),
    };
    if (compression) {
      writer = (yield* wait(import("./compress.ts"))).compressing(writer, compression);
      this.#writers.set(path, writer);
    }
    const encoder = makeEncoder((bytes) => settle(writer.write(bytes)));
    return {
      write: (batch) => encoder.write(batch),
      *close() {
        const detail = encoder.end ? yield* encoder.end() : undefined;
        yield* settle(writer.close());
        return { path, folder, detail };
      },
    };
  }

  commit(): void {
    this.#task.claimCommit();
    this.#committed = true;
  }

  async #discard(): Promise<void> {
    await Promise.allSettled(
      Array.from(this.#writers, async ([path, writer]) => {
        await writer.abort();
        await this.store.remove(path);
      }),
    );
    // An attempt that outlived its job may have made the folder again.
    await this.store.prune?.(this.#folder);
  }
}
