import { hostname } from "node:os";
import { inflateRawSync } from "node:zlib";
import { isRunning } from "@hibana/runtime";
import { and, eq, lte } from "drizzle-orm";
import { type AppSummary, emptyTables, type Run, type Runs, type StageSummary, type Timed } from "../model/run.ts";
import { TaskTable } from "../model/tasks.ts";
import { type Database, openDatabase } from "./database.ts";
import type { HistoryOptions } from "./inbox.ts";
import { ingest, SILENCE_MS } from "./ingest.ts";
import { applications, entries, taskChunks } from "./schema.ts";

function hasDied({ host, pid, updateTime }: AppSummary): boolean {
  return Date.now() - updateTime > SILENCE_MS || (host === hostname() && !isRunning(pid));
}

function markLost(span: Timed, { updateTime }: AppSummary): void {
  if (span.status === "running") Object.assign(span, { status: "lost", endTime: updateTime });
}

/** A driver that was killed could not say so itself, and one that waits for a long task has little to say. */
function checked(app: AppSummary): AppSummary {
  if (app.status !== "running") return app;
  if (hasDied(app)) markLost(app, app);
  else app.updateTime = Math.max(app.updateTime, Date.now());
  return app;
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
    if (app.status !== "running") {
      for (const span of [...tables.jobs.values(), ...tables.stages.values()]) markLost(span, app);
    }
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
