import { DatabaseError, type HibanaError, type PostgresSave, type SaveResult, transact } from "@hibana/core";
import { saveSink } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type { Connection, Server } from "../connection.ts";
import type { Staged, WritePlan } from "../tasks/write.ts";
import { Publisher } from "./publisher.ts";
import { ask, connect } from "./session.ts";
import { Staging } from "./staging.ts";

const ASKING_AGAIN = Schedule.intersect(Schedule.spaced("500 millis"), Schedule.recurUpTo("30 seconds"));

function briefly<Value>(server: Server, work: (it: Connection) => Promise<Value>): Effect.Effect<Value, HibanaError> {
  return Effect.scoped(Effect.flatMap(connect(server), (connection) => ask(server, () => work(connection))));
}

/** A connection that breaks during COMMIT leaves its outcome open, and a rerun would then add the rows twice. */
function commit(server: Server, connection: Connection): Effect.Effect<void, HibanaError> {
  const outcomeOf = (id: string): Effect.Effect<string, HibanaError> =>
    briefly(server, async (other) => {
      const [{ status }] = await other.rows<{ status: string }>("SELECT txid_status($1) AS status", [id]);
      if (status === "in progress") throw new Error("it is still in progress");
      return status;
    }).pipe(Effect.retry(ASKING_AGAIN));
  return Effect.gen(function* () {
    const [{ id }] = yield* ask(server, () => connection.rows<{ id: string }>("SELECT txid_current() AS id"));
    yield* Effect.catchAll(
      ask(server, () => connection.run("COMMIT")),
      (failure) =>
        Effect.matchEffect(outcomeOf(id), {
          onSuccess: (status) => (status === "committed" ? Effect.void : Effect.fail(failure)),
          onFailure: () =>
            new DatabaseError({
              message: `${failure.message} The save may have been committed: ask with SELECT txid_status(${id}).`,
              code: undefined,
            }),
        }),
    );
  });
}

export function save(server: Server, { table, options, runJob }: PostgresSave): Effect.Effect<SaveResult, HibanaError> {
  const open = Effect.gen(function* () {
    let staging: Staging | undefined;
    // This runs once the save's own connection, which may be busy or broken, is closed.
    yield* Effect.addFinalizer(() =>
      Effect.catchAll(staging ? briefly(server, staging.drop.bind(staging)) : Effect.void, ({ message }) =>
        Effect.logWarning(`${staging?.sql} is left for the next save to drop. ${message}`),
      ),
    );
    const connection = yield* connect(server);
    const publisher = yield* ask(server, () => Publisher.of(connection, table, options));
    const schema = options.stagingSchema ?? publisher.table.schema;
    const own = new Staging(schema);
    yield* ask(server, () => Staging.sweep(connection, schema));
    staging = own;
    yield* ask(server, () => own.create(connection, publisher.target));
    yield* ask(server, () => publisher.check(own));
    const plan: WritePlan = { server, target: publisher.target, staging: own.sql };
    return {
      sink: saveSink<WritePlan, unknown, Staged>({ module: "@hibana/postgres/tasks/write", export: "write" }, plan),
      commit: (results: readonly Staged[]) =>
        ask(server, () => publisher.publish(own, results)).pipe(
          Effect.zipRight(Effect.uninterruptible(commit(server, connection))),
          Effect.as({
            files: [],
            records: results.reduce((sum, { records }) => sum + records, 0),
            bytes: results.reduce((sum, { bytes }) => sum + bytes, 0),
          }),
        ),
    };
  });
  return transact(runJob, open);
}
