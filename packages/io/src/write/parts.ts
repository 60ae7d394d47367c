import type { FileWriter } from "@hibana/core";
import { recordsOf } from "@hibana/records";
import { type Operation, PermanentError, type Waiting } from "@hibana/task";
import { childOf } from "../paths.ts";
import { settle } from "../settle.ts";
import { connect, type StoreRef } from "../stores/connect.ts";
import { SHARED_FOLDER_ADVICE } from "../stores/local.ts";

export interface SinkOptions {
  readonly store: StoreRef;
  /** The job's own hidden folder. Only the driver moves files out of it. */
  readonly staging: string;
  /** A file that the driver made there. */
  readonly marker: string;
}

export interface StagedFile {
  readonly path: string;
  /** The `key=value/` folders that it belongs in, or nothing. */
  readonly folder: string;
}

export type Output = (bytes: Uint8Array) => Waiting<void>;

/** Turns records into one file's bytes. */
export interface Encoder {
  write(records: unknown[]): Waiting<void>;
}

export function textEncoder(output: Output, format: (records: unknown[]) => string): Encoder {
  return { write: (records) => output(Buffer.from(format(records))) };
}

export function* writeParts(
  { task, options, inputs, partition }: Operation<SinkOptions>,
  makeEncoder: (output: Output) => Encoder,
): Waiting<StagedFile[]> {
  const store = yield* connect(options.store);
  if (!(yield* settle(store.stat(options.marker)))) {
    throw new PermanentError(`This executor cannot see ${options.staging}. ${SHARED_FOLDER_ADVICE}`);
  }
  const path = childOf(options.staging, `${task.launch.taskId}`);
  const writer: FileWriter = yield* settle(store.create(path));
  task.defer(() => writer.abort());
  const encoder = makeEncoder((bytes) => {
    task.metrics.outputBytes += bytes.length;
    return settle(writer.write(bytes));
  });
  for (const step of inputs[0].read(partition)) {
    if (step instanceof Promise) yield step;
    else if (step.length > 0) {
      task.metrics.outputRecords += step.length;
      yield* encoder.write(recordsOf(step));
    }
  }
  yield* settle(writer.close());
  task.claimCommit();
  return [{ path, folder: "" }];
}
