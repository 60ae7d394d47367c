import { recordsOf } from "@hibana/records";
import type { Operation, Waiting } from "@hibana/task";
import type { Server } from "../connection.ts";
import { BLOCK_BYTES, CopyIn } from "../copy.ts";
import { StagedRows, type Target } from "../staged-rows.ts";
import { TaskConnection } from "./connect.ts";

export interface WritePlan {
  readonly server: Server;
  readonly target: Target;
  /** The staging table, as SQL. */
  readonly staging: string;
}

/** What one attempt has staged. */
export interface Staged {
  readonly writer: number;
  readonly shapes: readonly number[][];
  readonly records: number;
  readonly bytes: number;
}

/** Copies a partition into the staging table. An empty one opens no connection. */
export function* write({ task, inputs, partition, options }: Operation<WritePlan>): Waiting<Staged> {
  const writer = task.launch.taskId;
  const rows = new StagedRows(options.target, writer);
  let open: { connection: TaskConnection; copy: CopyIn } | undefined;
  let bytes = 0;
  function* send(): Waiting<void> {
    if (!open) {
      const connection = yield* TaskConnection.open(task, options.server);
      open = { connection, copy: new CopyIn(options.staging).start(connection) };
    }
    bytes += rows.out.length;
    yield* open.connection.wait(open.copy.send(rows.out.take()));
  }
  for (const step of inputs[0].read(partition)) {
    if (step instanceof Promise) yield step;
    else for (const record of recordsOf(step)) rows.add(record);
    if (rows.out.length >= BLOCK_BYTES) yield* send();
  }
  if (rows.out.length > 0) yield* send();
  if (open) yield* open.connection.wait(open.copy.finish());
  if (task.inputFailure) throw task.inputFailure.error;
  task.claimCommit();
  return { writer, shapes: rows.shapes, records: rows.count, bytes };
}
