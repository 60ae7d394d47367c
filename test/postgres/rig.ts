import { afterAll } from "bun:test";
import pg from "pg";
import { until } from "../support/programs.ts";
import { failureOf, sharedApplication } from "../support/rdd.ts";
import { startPostgres } from "./server.ts";

// Nothing may depend on the server's time zone, its way of writing dates, or its patience with idle transactions.
export const server = await startPostgres({
  fsync: "off",
  scram_iterations: 1,
  timezone: "Asia/Kathmandu",
  datestyle: "German",
  idle_in_transaction_session_timeout: "5s",
});
export const { url } = server;
export const { sc, dir } = await sharedApplication();

const admin = await new pg.Client(url).connect();
afterAll(async () => {
  await admin.end();
  await server.stop();
});

/** The rows of the last statement. */
export async function sql(text, values) {
  return [await admin.query(text, values)].flat().at(-1).rows;
}

let tables = 0;

/** Creates a table, with the rows of a query, and gives its name. */
export async function table(columns, rows) {
  const name = `table_${tables++}`;
  await sql(`CREATE TABLE ${name} (${columns}); ${rows ? `INSERT INTO ${name} ${rows}` : ""}`);
  return name;
}

export const named = (application) => `${url}?application_name=${application}`;

export function connectionsOf(application) {
  return sql("SELECT pid, state, query FROM pg_stat_activity WHERE application_name = $1", [application]);
}

export const closed = (application) => until(async () => (await connectionsOf(application)).length === 0);
export const stagingTables = () => sql("SELECT relname FROM pg_class WHERE relname LIKE 'hibana_staging%'");
export const messageOf = async (work) => (await failureOf(work)).message;
export const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);
export const ascending = (numbers) => numbers.toSorted((a, b) => a - b);
