import { blob, integer, primaryKey, real, sqliteTable, text } from "drizzle-orm/sqlite-core";
import type { AppSummary, Kind } from "../model/run.ts";

// After a change here, `npm run migrations` writes the migration. The JSON and the task rows are part of the format too:
// a change that old runs do not fit needs a migration of its own, and a new version of the inbox's files.

export const applications = sqliteTable("applications", {
  id: text("id").primaryKey(),
  updateTime: real("update_time").notNull(),
  endTime: real("end_time"),
  /** The number of the last batch that was stored, so that storing one twice does no harm. */
  lastBatch: integer("last_batch").notNull(),
  summary: text("summary", { mode: "json" }).$type<AppSummary>().notNull(),
});

const appId = () =>
  text("app_id")
    .notNull()
    .references(() => applications.id, { onDelete: "cascade" });

/** The latest state of each job, stage, executor and so on. */
export const entries = sqliteTable(
  "entries",
  {
    appId: appId(),
    kind: text("kind").$type<Kind>().notNull(),
    key: text("key").notNull(),
    value: text("value", { mode: "json" }).notNull(),
  },
  (table) => [primaryKey({ columns: [table.appId, table.kind, table.key] })],
);

/** The tasks of one stage that ended during one batch: rows of a `TaskTable`, deflated. */
export const taskChunks = sqliteTable(
  "task_chunks",
  {
    appId: appId(),
    stage: text("stage").notNull(),
    batch: integer("batch").notNull(),
    rows: blob("rows", { mode: "buffer" }).notNull(),
  },
  (table) => [primaryKey({ columns: [table.appId, table.stage, table.batch] })],
);
