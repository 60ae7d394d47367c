// Runs queries.json on DuckDB with two threads. Usage: duckdb-peer.ts DIR RUNS NAME...
import { readdirSync } from "node:fs";
import { DuckDBInstance } from "@duckdb/node-api";
import { reportRuns } from "../report-runs.ts";
import queries from "./queries.json" with { type: "json" };

const dir = process.argv[2];
const duckdb = await (await DuckDBInstance.create(":memory:", { threads: "2" })).connect();
await duckdb.run("SET enable_external_file_cache = false");
for (const file of readdirSync(dir)) {
  const name = file.replace(/\.(parquet|jsonl)$|(?<=invoices)\.csv$/, "").replace(/[-.]/g, "_");
  await duckdb.run(`CREATE VIEW ${name} AS FROM '${dir}/${file}${file.includes(".") ? "" : "/*/*.parquet"}'`);
}

await reportRuns(async (workload) => {
  const query = queries[workload as keyof typeof queries];
  const result = await duckdb.runAndReadAll(typeof query === "string" ? query : query.duckdb);
  return result.getRowsJS()[0].map(Number).join(" ");
});
