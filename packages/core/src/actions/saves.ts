import { copyValue, preview } from "@hibana/records";
import { type Callback, sink, type TaskContext } from "@hibana/task";
import * as Effect from "effect/Effect";
import { runJob } from "../driver/jobs.ts";
import { explain, Misuse, now, type Origin, snapshot } from "../driver/origin.ts";
import type { HibanaError } from "../errors.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { sourceTypesOf } from "../lineage/source-types.ts";
import type { Awaitable, SaveOptions, SaveResult } from "../services/files.ts";
import type { PostgresSaveOptions } from "../services/postgres.ts";
import { type RunJob, transact } from "../services/transaction.ts";
import { type Action, command } from "./action.ts";

/** A sink of the user's own. Only `write` travels to tasks. */
export interface Destination<T, Result, Value> {
  /** Stages a partition where no reader sees it. It may run more than once, even at the same time. */
  write(records: IteratorObject<T>, task: TaskContext): Awaitable<Result>;
  /** Publishes, on the driver. It gets one attempt's result for each partition, in order. */
  commit(results: Result[]): Awaitable<Value>;
  /** Discards what was staged, if the job fails or is cancelled, or `commit` throws. */
  abort?(error: HibanaError): unknown;
}

/** Resolving a dataset may run jobs already, so it waits until the destination has been checked. */
export function jobRunner(origin: Origin, dataset: Dataset): RunJob {
  return (compute) => Effect.zipRight(dataset.resolve(), runJob({ origin, dataset, sink: compute }));
}

export function saveTo<Result, Value>(dataset: Dataset, destination: Destination<never, Result, Value>): Action<Value> {
  const args = now(() => {
    for (const name of ["write", "commit", "abort"] as const) {
      const given = destination?.[name];
      if (typeof given === "function" || (name === "abort" && given === undefined)) continue;
      throw new Misuse(`the destination's ${name} must be a function, but is ${preview(given)}.`);
    }
    // The rest of it travels only if it is needed, as it may hold the driver's connection.
    const { write } = destination;
    return snapshot({ write: write as Callback, self: /\bthis\b/.test(String(write)) ? destination : undefined });
  });
  return command("saveTo", dataset.driver, (origin) => {
    const call = <Out>(run: () => Out): Effect.Effect<Awaited<Out>, HibanaError> =>
      Effect.tryPromise({
        try: async (): Promise<Awaited<Out>> => await run(),
        catch: (cause) => explain(origin, cause),
      });
    let isCommitted = false;
    return transact(
      jobRunner(origin, dataset),
      Effect.succeed({
        sink: sink("stage", undefined, args()),
        // A promise cannot be stopped, and `abort` must not run beside it, or after it has succeeded.
        commit: (results) =>
          call(async () => {
            const value = await destination.commit(results as Result[]);
            isCommitted = true;
            return value;
          }).pipe(Effect.uninterruptible),
        abort: (error) =>
          Effect.catchAll(Effect.asVoid(call(() => isCommitted || destination.abort?.(error))), ({ message }) =>
            Effect.logWarning(`abort failed too: ${message}`),
          ),
      }),
    );
  });
}

export function save(
  operation: string,
  dataset: Dataset,
  format: string,
  dir: string,
  given: SaveOptions = {},
): Action<SaveResult> {
  const request = now(() => ({
    format,
    dir,
    options: { ...given },
    args: given.schema && snapshot({ schema: given.schema }),
  }));
  const { driver } = dataset;
  const sourceTypes = Effect.map(dataset.resolve(), sourceTypesOf);
  const inputs = Effect.map(dataset.resolve(), ({ foldersRead }) => foldersRead);
  return command(operation, driver, (origin) =>
    driver.services.files.save({ ...request(), inputs, sourceTypes, runJob: jobRunner(origin, dataset) }),
  );
}

export function saveToPostgres(
  dataset: Dataset,
  url: string,
  table: string,
  given: PostgresSaveOptions = {},
): Action<SaveResult> {
  const options = now(() => copyValue(given));
  const { driver } = dataset;
  return command("saveToPostgres", driver, (origin) =>
    driver.services.postgres.save({ origin, url, table, options: options(), runJob: jobRunner(origin, dataset) }),
  );
}
