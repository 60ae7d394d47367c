import type { ColumnTypes } from "@hibana/core";
import { rows } from "@hibana/records";
import { type Cursor, type Operation, PermanentError, partitionData, type Waiting, wait } from "@hibana/task";
import { quoteName, type Server, stateOf } from "../connection.ts";
import { CopyOut } from "../copy.ts";
import { rowDecoder } from "../decode.ts";
import type { Column, Conversions } from "../types.ts";
import { TaskConnection } from "./connect.ts";

/** A task's `partitionData` is the condition, in SQL, for its share of the rows. */
export interface ReadPlan extends Conversions {
  readonly server: Server;
  readonly snapshot: string;
  /** What follows `FROM`. */
  readonly from: string;
  /** Whether it is a table whose rows are read in the order that they are stored in. */
  readonly isStored: boolean;
  readonly columns: readonly Column[];
  /** The planner's filter, as SQL. */
  readonly filter: string;
  /** For a save of its records. */
  readonly columnTypes: ColumnTypes;
}

/** A bitmap scan still uses the indexes, and keeps that order whatever the filter. */
const IN_STORED_ORDER = [
  "SET LOCAL enable_indexscan = off",
  "SET LOCAL enable_indexonlyscan = off",
  "SET LOCAL max_parallel_workers_per_gather = 0",
  "SET LOCAL synchronize_seqscans = off",
];

/** Whether a catalogue's row, which the snapshot sees, has since been changed. `xmax` is the low half of a transaction's id. */
const IS_OUTDATED = `CASE WHEN xmax <> 0 THEN txid_status(next + ((xmax::text::int8 - next) << 32 >> 32)) = 'committed' END`;

/**
 * A query's names, views, partitions and files are always the newest, whatever the snapshot. Of the relations that are
 * locked, these are no longer as the snapshot's catalogue says, so rows would be missed, added or found in other places.
 */
const CHANGED = `SELECT relation::regclass::text AS name
  FROM txid_snapshot_xmax(txid_current_snapshot()) AS next, pg_locks
    LEFT JOIN pg_class ON pg_class.oid = relation LEFT JOIN pg_namespace ON pg_namespace.oid = relnamespace
  WHERE pid = pg_backend_pid() AND locktype = 'relation' AND pg_get_indexdef(relation) IS NULL AND (
    relkind IS NULL
    OR (relkind IN ('r', 'm') AND relfilenode NOT IN (0, pg_relation_filenode(relation)))
    OR format('%I.%I', nspname, relname) <> (pg_identify_object('pg_class'::regclass, relation, 0)).identity
    OR (NOT relispartition AND pg_partition_root(relation) <> relation)
    OR EXISTS (SELECT FROM pg_inherits WHERE inhparent = relation AND ${IS_OUTDATED})
    OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = relation AND ${IS_OUTDATED}))`;

const START_AGAIN = "Call sc.postgres again for a new snapshot.";

function* begin(connection: TaskConnection, { server, snapshot, isStored }: ReadPlan, query: string): Waiting<void> {
  const isLost = (error: unknown): boolean => /^(22023|42704)$/.test(stateOf(error) ?? "");
  const entered = connection.enter(snapshot).then(
    () => true,
    (error) => (isLost(error) ? false : Promise.reject(error)),
  );
  if (!(yield* connection.wait(entered))) {
    throw new PermanentError(
      `The snapshot of ${server.label} is gone: the driver's connection was closed, or this one reached another server. ${START_AGAIN}`,
    );
  }
  // This takes the query's locks, so that nothing is replaced after the check.
  yield* connection.wait(connection.rows(`${query} LIMIT 0`));
  const [changed] = yield* connection.wait(connection.rows<{ name: string }>(CHANGED));
  if (changed) {
    throw new PermanentError(
      `The table ${changed.name} was truncated, rewritten, replaced or repartitioned after this RDD took its snapshot. ${START_AGAIN}`,
    );
  }
  if (isStored) yield* connection.wait(connection.run(...IN_STORED_ORDER));
}

export function* read(operation: Operation<ReadPlan>): Cursor {
  const { task, options: plan, wants } = operation;
  const cells = plan.columns.map(({ name, type }) => `${quoteName(name)}::${type.sql}`);
  const query = `SELECT ${cells.join(", ")} FROM ${plan.from} WHERE (${partitionData(operation)}) AND (${plan.filter})`;
  const decode = rowDecoder(plan.columns, plan);
  const connection = yield* TaskConnection.open(task, plan.server);
  yield* begin(connection, plan, query);
  const copy = new CopyOut(Number.isFinite(wants.limit) ? `${query} LIMIT ${wants.limit}` : query).start(connection);
  for (let block = yield* connection.wait(copy.next()); block; block = yield* connection.wait(copy.next())) {
    const records = decode(block);
    task.metrics.inputBytes += block.length;
    task.metrics.inputRecords += records.length;
    yield rows(records);
  }
  yield* wait(connection.close());
}
