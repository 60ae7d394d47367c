import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { deflateRawSync } from "node:zlib";
import { orElse } from "@hibana/runtime";
import { and, desc, eq, sql } from "drizzle-orm";
import { hasDied, SILENCE_MS } from "../model/liveness.ts";
import type { Database, Queries } from "./database.ts";
import {
  type HistoryOptions,
  inboxOf,
  killNoteOf,
  listBatches,
  listKillNotes,
  type NumberedBatch,
  readBatch,
} from "./inbox.ts";
import { applications, entries, taskChunks } from "./schema.ts";

const BATCHES_A_TRANSACTION = 50;
const ROWS_A_STATEMENT = 500;

function* pieces<Item>(items: readonly Item[], size: number): Generator<Item[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

async function store(db: Queries, { app, number, changes, chunks }: NumberedBatch): Promise<void> {
  const appId = app.id;
  const [known] = await db
    .select({ last: applications.lastBatch })
    .from(applications)
    .where(eq(applications.id, appId));
  if (known && known.last >= number) return;
  const row = { id: appId, updateTime: app.updateTime, endTime: app.endTime, lastBatch: number, summary: app };
  await db.insert(applications).values(row).onConflictDoUpdate({ target: applications.id, set: row });

  for (const [kind, key, value] of changes) {
    if (value === null) {
      await db.delete(entries).where(and(eq(entries.appId, appId), eq(entries.kind, kind), eq(entries.key, key)));
    }
    if (kind === "stages" && !value?.rows) {
      await db.delete(taskChunks).where(and(eq(taskChunks.appId, appId), eq(taskChunks.stage, key)));
    }
  }
  const kept = changes.flatMap(([kind, key, value]) => (value === null ? [] : [{ appId, kind, key, value }]));
  const overwrite = { target: [entries.appId, entries.kind, entries.key], set: { value: sql`excluded.value` } };
  for (const piece of pieces(kept, ROWS_A_STATEMENT))
    await db.insert(entries).values(piece).onConflictDoUpdate(overwrite);
  const packed = chunks.map(({ stage, rows }) => ({
    appId,
    stage,
    batch: number,
    rows: deflateRawSync(rows, { level: 1 }),
  }));
  for (const piece of pieces(packed, ROWS_A_STATEMENT)) await db.insert(taskChunks).values(piece);
}

/** Ends a run that its worker killed by force. No batch may follow, though the driver dies a moment after the note. */
async function storeKill(db: Queries, id: string, note: string): Promise<void> {
  const read = () => ({ reason: readFileSync(note, "utf8"), endTime: Math.round(statSync(note).mtimeMs) });
  const end = orElse(read, undefined);
  const [run] = await db.select().from(applications).where(eq(applications.id, id));
  if (!end || run?.summary.status !== "running") return;
  const summary = { ...run.summary, ...end, status: "killed", updateTime: end.endTime } as const;
  const row = { endTime: end.endTime, lastBatch: Number.MAX_SAFE_INTEGER, summary };
  await db.update(applications).set(row).where(eq(applications.id, id));
}

/** Drops the oldest runs that are over a limit, but none that is still going, and never the latest for its size. */
async function prune(db: Queries, usedBytes: () => number, limits: HistoryOptions): Promise<void> {
  const { id, updateTime, endTime, summary } = applications;
  const runs = await db.select({ id, updateTime, endTime, summary }).from(applications).orderBy(desc(updateTime));
  for (const [position, run] of [...runs.entries()].reverse()) {
    const age = Date.now() - run.updateTime;
    const isOver =
      position >= limits.maxRuns || age > limits.maxAgeMs || (position > 0 && usedBytes() > limits.maxBytes);
    if (!isOver) return;
    if (run.endTime !== null || hasDied(run.summary)) await db.delete(applications).where(eq(id, run.id));
  }
}

/** A driver that is killed while it writes leaves a temporary file. */
function removeAbandoned(dir: string): void {
  for (const name of readdirSync(inboxOf(dir)).filter((name) => name.endsWith(".tmp"))) {
    const path = join(inboxOf(dir), name);
    const modified = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (modified > 0 && Date.now() - modified > SILENCE_MS) rmSync(path, { force: true });
  }
}

/** Moves every waiting batch into the database. Any number of processes may do so at once. */
export async function ingest(database: Database, options: HistoryOptions): Promise<void> {
  const killed = listKillNotes(options.dir);
  // A listing may miss a file that appears meanwhile and yet show a later one. A second listing has both.
  const seen = listBatches(options.dir);
  const runOf = (path: string): string => path.replace(/\.\d+\.[^.]+\.batch$/, "");
  const newest = new Map(seen.map((path) => [runOf(path), path]));
  const waiting = listBatches(options.dir).filter((path) => path <= (newest.get(runOf(path)) ?? ""));
  for (const paths of pieces(waiting, BATCHES_A_TRANSACTION)) {
    await database.transact("write", async (db) => {
      for (const path of paths) {
        const batch = readBatch(path);
        if (batch) await store(db, batch);
      }
    });
    for (const path of paths) rmSync(path, { force: true });
  }
  for (const id of killed) {
    const note = killNoteOf(options.dir, id);
    await database.transact("write", (db) => storeKill(db, id, note));
    rmSync(note, { force: true });
  }
  if (waiting.length === 0) return;
  await database.transact("write", (db) => prune(db, database.usedBytes, options));
  removeAbandoned(options.dir);
}
