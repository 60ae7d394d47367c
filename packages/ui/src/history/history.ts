import { inflateRawSync } from "node:zlib";
import { and, eq, lte } from "drizzle-orm";
import { closeSummary, closeTables } from "../model/ended.ts";
import { hasDied } from "../model/liveness.ts";
import { type AppSummary, emptyTables, type Run, type Runs, type StageSummary } from "../model/run.ts";
import { TaskTable } from "../model/tasks.ts";
import { type Database, openDatabase } from "./database.ts";
import type { HistoryOptions } from "./inbox.ts";
import { ingest } from "./ingest.ts";
import { applications, entries, taskChunks } from "./schema.ts";

/** A driver that was killed could not say so itself, and one that waits for a long task has little to say. */
function checked(app: AppSummary): AppSummary {
  if (app.status !== "running") return closeSummary(app);
  if (!hasDied(app)) return { ...app, heardTime: app.updateTime, updateTime: Math.max(app.updateTime, Date.now()) };
  const reason = `Its driver, process ${app.pid} on ${app.host}, has gone or fallen silent without saying why. SIGKILL does that, as when a machine runs out of memory.`;
  return closeSummary({ ...app, status: "lost", endTime: app.updateTime, reason });
}

/** The recorded runs in a folder. */
export class History implements Runs {
  private readonly database: Database;
  private readonly options: HistoryOptions;

  constructor(options: HistoryOptions) {
    this.options = options;
    this.database = openDatabase(options.dir);
  }

  /** The latest first. */
  async list(): Promise<AppSummary[]> {
    await ingest(this.database, this.options);
    const rows = await this.database.transact("read", (db) => db.select().from(applications));
    return rows.map(({ summary }) => checked(summary)).sort((a, b) => b.startTime - a.startTime);
  }

  async open(id: string): Promise<Run | undefined> {
    await ingest(this.database, this.options);
    const [[found], rows] = await this.database.transact(
      "read",
      async (db) =>
        [
          await db.select().from(applications).where(eq(applications.id, id)),
          await db.select().from(entries).where(eq(entries.appId, id)),
        ] as const,
    );
    if (!found) return undefined;
    const app = checked(found.summary);
    const tables = emptyTables();
    for (const { kind, key, value } of rows) tables[kind].set(key, value as never);
    closeTables(tables, app);
    return { ...tables, app, tasksOf: (stage) => this.tasksOf(id, stage, found.lastBatch) };
  }

  close(): void {
    this.database.close();
  }

  /** Later batches are left out, since the summary that their rows refer to is not the one that was read. */
  private async tasksOf(id: string, { key }: StageSummary, lastBatch: number): Promise<TaskTable> {
    const wanted = and(eq(taskChunks.appId, id), eq(taskChunks.stage, key), lte(taskChunks.batch, lastBatch));
    const chunks = await this.database.transact("read", (db) =>
      db.select({ rows: taskChunks.rows }).from(taskChunks).where(wanted).orderBy(taskChunks.batch),
    );
    return TaskTable.fromBytes(chunks.map(({ rows }) => inflateRawSync(rows)));
  }
}
