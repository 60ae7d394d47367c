// The workloads that SQL can express, on DuckDB with two threads. Usage: duckdb-peer.ts DATA_DIR RUNS WORKLOAD...
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { reportRuns } from "./report-runs.ts";

const table = (file: string, columns: string, delimiter = ","): string =>
  `read_csv($dir || '/${file}', header = false, quote = '', auto_detect = false, delim = '${delimiter}', columns = {${columns}})`;
const lines = (file: string): string => table(file, "line: 'VARCHAR'", "|");

const queries: Readonly<Record<string, string>> = {
  wordcount: `SELECT count(*), sum(n), max(n) FROM (
    SELECT count(*) AS n FROM (SELECT unnest(string_split(line, ' ')) AS word FROM ${lines("text.txt")}) GROUP BY word)`,
  join: `SELECT count(*), sum(total), max(total) FROM (
    SELECT sum(cents) AS total FROM ${table("orders.csv", "id: 'INT', customer: 'INT', cents: 'BIGINT'")}
    JOIN ${table("customers.csv", "customer: 'INT', name: 'VARCHAR', region: 'VARCHAR'")} USING (customer) GROUP BY region)`,
  sessions: `SELECT count(*) FILTER (gap IS NULL OR gap > 1800000) FROM (
    SELECT time - lag(time) OVER (PARTITION BY who ORDER BY time) AS gap FROM ${table("events.csv", "who: 'VARCHAR', time: 'INT'")})`,
  logs: `SELECT count(*), sum(total) FROM (
    SELECT sum(bytes) AS total FROM read_ndjson($dir || '/logs.jsonl') WHERE status < 500 GROUP BY path, client.city)`,
};

const connection = await (await DuckDBInstance.create(":memory:", { threads: "2" })).connect();

async function sort(dir: string): Promise<string> {
  const folder = mkdtempSync(join(tmpdir(), "sorted-"));
  const out = join(folder, "out.txt");
  const sorted = `SELECT line FROM ${lines("records.txt")} ORDER BY line[1:10]`;
  await connection.run(`COPY (${sorted}) TO $out (HEADER false, FORMAT csv)`, { dir, out });
  const { size } = statSync(out);
  rmSync(folder, { recursive: true });
  return String(size);
}

await reportRuns(async (workload, dir) =>
  workload === "sort" ? sort(dir) : (await connection.runAndReadAll(queries[workload], { dir })).getRows()[0].join(" "),
);
