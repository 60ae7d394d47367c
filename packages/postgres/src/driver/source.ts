import type { DatabaseSource, HibanaError, NarrowedSource, PostgresOptions, PostgresRead } from "@hibana/core";
import { checkComparisons, demandOf, type OperatorCall, scanOperator } from "@hibana/task";
import * as Effect from "effect/Effect";
import type { Connection, Server } from "../connection.ts";
import type { ReadPlan } from "../tasks/read.ts";
import { type Column, parquetTypesOf, valueTypeOf } from "../types.ts";
import { Catalog, columnNamed } from "./catalog.ts";
import { filterSql } from "./filters.ts";
import { byColumn, byPages, partitionsFor, type Storage, storageOf } from "./partitions.ts";
import { ask, connect } from "./session.ts";
import type { Snapshot } from "./snapshots.ts";

/** A table or a query, as the snapshot shows it. */
interface Survey {
  readonly label: string;
  readonly from: string;
  readonly columns: readonly Column[];
  readonly storage: Storage | undefined;
  readonly isUtf8: boolean;
  readonly conditions: readonly string[];
}

async function columnsOf(connection: Connection, from: string): Promise<Column[]> {
  const { fields } = await connection.result(`SELECT * FROM ${from} LIMIT 0`);
  const twice = fields.find(({ name }, index) => fields.findIndex((other) => other.name === name) < index);
  if (twice) throw new Error(`the query has two columns named "${twice.name}". Rename one with AS.`);
  const attributes = fields.map((field) => ({
    name: field.name,
    oid: field.dataTypeID,
    modifier: field.dataTypeModifier,
  }));
  return (await new Catalog(connection).columns(attributes)).map(({ name, type }) => ({ name, type }));
}

async function survey(connection: Connection, { options, defaultParallelism }: PostgresRead): Promise<Survey> {
  const { partitionColumn, query = "" } = options;
  const table = options.table === undefined ? undefined : await new Catalog(connection).table(options.table);
  const label = table ? `the table "${options.table}"` : "the query";
  const from = table?.sql ?? `(\n${query.replace(/;[\s;]*$/, "")}\n) AS query`;
  const all = await columnsOf(connection, from);
  const storage = table && (await storageOf(connection, table.oid));
  const count = options.partitions ?? (storage ? partitionsFor(storage, defaultParallelism) : defaultParallelism);
  const columns = options.columns?.map((name) => columnNamed(all, name, label)) ?? all;
  const key = partitionColumn === undefined ? undefined : columnNamed(all, partitionColumn, label);
  const byItself = storage ? byPages(storage, count) : ["true"];
  const conditions = key ? await byColumn(connection, from, key, count, storage) : byItself;
  const [{ server_encoding }] = await connection.rows<{ server_encoding: string }>("SHOW server_encoding");
  return { label, from, columns, storage, conditions, isUtf8: server_encoding === "UTF8" };
}

function sourceOf(server: Server, snapshot: Snapshot, found: Survey, options: PostgresOptions): DatabaseSource {
  const { label, from, columns, storage, conditions } = found;
  const conversions = { decimals: options.decimals, timestamps: options.timestamps };
  const shared = { ...conversions, server, snapshot: snapshot.id, from, columnTypes: parquetTypesOf(columns) };
  const reading = (used: readonly Column[], filter: string): NarrowedSource => {
    const plan: ReadPlan = { ...shared, isStored: storage !== undefined, columns: used, filter };
    const scan = scanOperator({ module: "@hibana/postgres/tasks/read", export: "read" }, plan, undefined, true);
    const traits = storage ? scan.traits : { ...scan.traits, determinism: "unordered" };
    return { compute: { ...scan, traits } as OperatorCall, partitionData: (partition) => conditions[partition] };
  };
  const typeAt = ([name, ...below]: readonly string[]): ReturnType<typeof valueTypeOf> | undefined => {
    const column = below.length === 0 ? columns.find((each) => each.name === name) : undefined;
    return column && valueTypeOf(column.type, conversions);
  };
  return {
    ...reading(columns, "true"),
    numPartitions: conditions.length,
    bytes: storage?.bytes,
    release: snapshot.release,
    narrow({ fields, filter }, comparisons) {
      checkComparisons(comparisons, typeAt, label);
      const where = filterSql(filter, { ...found, ...conversions });
      const used = columns.filter(({ name }) => demandOf(fields, name) !== undefined);
      return {
        ...reading(used, where),
        bytes: storage?.bytes,
        isEmptyAt: (partition) => where === "false" || conditions[partition] === "false",
        skipped: where === "true" ? undefined : `rows in the database unless ${where.slice(0, MAX_NOTE)}`,
      };
    },
  };
}

const MAX_NOTE = 500;

/** Describes and cuts a table or a query, as of a snapshot. The source then owns that. */
export function planRead(
  server: Server,
  snapshot: Snapshot,
  request: PostgresRead,
): Effect.Effect<DatabaseSource, HibanaError> {
  return Effect.scoped(
    Effect.flatMap(connect(server), (connection) =>
      ask(server, async () => {
        await connection.enter(snapshot.id);
        return sourceOf(server, snapshot, await survey(connection, request), request.options);
      }),
    ),
  );
}
