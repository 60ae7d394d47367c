import { afterAll } from "bun:test";
import { DuckDBInstance } from "@duckdb/node-api";

/** Gives a test file one database in memory. */
export async function useDuckDb() {
  const duck = await (await DuckDBInstance.create(":memory:", { autoinstall_known_extensions: "false" })).connect();
  afterAll(() => duck.closeSync());
  return { query: async (sql) => (await duck.runAndReadAll(sql)).getRowObjectsJS() };
}
