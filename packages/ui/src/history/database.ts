import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { fileURLToPath } from "node:url";
import { readMigrationFiles } from "drizzle-orm/migrator";
import { drizzle, type SqliteRemoteDatabase } from "drizzle-orm/sqlite-proxy";
import { createInbox } from "./inbox.ts";

const MIGRATIONS = fileURLToPath(new URL("./migrations", import.meta.url));
const LOCK_WAIT_MS = 10_000;

export type Queries = Pick<SqliteRemoteDatabase, "select" | "insert" | "update" | "delete">;

export interface Database {
  /** Transactions run one at a time, since they share a connection. */
  transact<Value>(mode: "read" | "write", work: (queries: Queries) => Promise<Value>): Promise<Value>;
  usedBytes(): number;
  close(): void;
}

function pragma(sqlite: DatabaseSync, name: string): number {
  return Number(sqlite.prepare(`PRAGMA ${name}`).get()?.[name]);
}

/**
 * The format's version is the number of migrations applied. It is read again under the write lock, which drizzle's own
 * migrator does not do, because several applications may meet a new folder at once.
 */
function migrate(sqlite: DatabaseSync): void {
  const migrations = readMigrationFiles({ migrationsFolder: MIGRATIONS });
  if (pragma(sqlite, "user_version") === migrations.length) return;
  sqlite.exec("PRAGMA auto_vacuum = FULL; BEGIN IMMEDIATE");
  const version = pragma(sqlite, "user_version");
  if (version > migrations.length) throw new Error("it was written by a newer version of Hibana");
  for (const statement of migrations.slice(version).flatMap(({ sql }) => sql)) sqlite.exec(statement);
  sqlite.exec(`PRAGMA user_version = ${migrations.length}; COMMIT`);
}

export function openDatabase(dir: string): Database {
  createInbox(dir);
  const sqlite = new DatabaseSync(join(dir, "history.db"));
  try {
    sqlite.exec(`PRAGMA busy_timeout = ${LOCK_WAIT_MS}; PRAGMA foreign_keys = ON`);
    migrate(sqlite);
  } catch (error) {
    sqlite.close();
    throw error;
  }
  const orm = drizzle(async (sql, parameters, method) => {
    const statement = sqlite.prepare(sql);
    statement.setReturnArrays(true);
    const rows = statement.all(...parameters);
    return { rows: (method === "get" ? rows[0] : rows) as unknown[] };
  });
  let last: Promise<unknown> = Promise.resolve();
  return {
    transact(mode, work) {
      const result = last.then(() => orm.transaction(work, { behavior: mode === "write" ? "immediate" : "deferred" }));
      last = result.catch(() => {});
      return result;
    },
    usedBytes: () => (pragma(sqlite, "page_count") - pragma(sqlite, "freelist_count")) * pragma(sqlite, "page_size"),
    close: () => sqlite.close(),
  };
}
