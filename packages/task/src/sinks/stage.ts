import { type Callback, refuseEffect } from "../callbacks.ts";
import type { Operation, Waiting } from "../contract/operator.ts";
import { isThenable, wait } from "../cursor.ts";
import { PermanentError } from "../failures.ts";
import { synchronousRecords } from "../operators/synchronous.ts";
import { TaskContext } from "../shared/task-context.ts";

/** Runs the `write` of a `saveTo`. */
export function* stage(operation: Operation<undefined, { write: Callback; self: unknown }>): Waiting<unknown> {
  const { task, inputs, partition, args } = operation;
  const result = args.write.call(args.self, yield* synchronousRecords(task, inputs[0], partition), TaskContext.get());
  const value = isThenable(result) ? yield* wait(result) : result;
  refuseEffect(value);
  if (Object.prototype.toString.call(value).endsWith("Generator]")) {
    throw new PermanentError("The destination's write is a generator, whose body nothing would run.");
  }
  if (task.inputFailure) throw task.inputFailure.error;
  task.claimCommit();
  return value;
}
