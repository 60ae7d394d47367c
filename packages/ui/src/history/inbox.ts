import { appendFileSync, mkdirSync, promises, readdirSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Batch } from "../model/tracker.ts";

// A driver hands each batch over as one small file, which takes no lock and can be done while the process exits.
// Whoever next opens the database moves the files into it.

/** The version of a batch's format. Files of another version are left for the Hibana that wrote them. */
const SUFFIX = ".v1.batch";

/** A file of text, named for a run, that says why its worker killed it. */
const KILL_NOTE = ".v1.killed";

export interface NumberedBatch extends Batch {
  /** From 1, in each run. */
  readonly number: number;
}

/** What is needed to look after a history. */
export interface HistoryOptions {
  readonly dir: string;
  readonly maxRuns: number;
  readonly maxAgeMs: number;
  readonly maxBytes: number;
}

export function inboxOf(dir: string): string {
  return join(dir, "inbox");
}

export function createInbox(dir: string): void {
  // Error messages may quote the user's data.
  mkdirSync(inboxOf(dir), { recursive: true, mode: 0o700 });
}

/** Each run's batches are in order. */
export function listBatches(dir: string): string[] {
  const names = readdirSync(inboxOf(dir)).filter((name) => name.endsWith(SUFFIX));
  return names.sort().map((name) => join(inboxOf(dir), name));
}

export function killNoteOf(dir: string, appId: string): string {
  return join(inboxOf(dir), appId + KILL_NOTE);
}

/** The ids of the runs that have one. */
export function listKillNotes(dir: string): string[] {
  const names = readdirSync(inboxOf(dir)).filter((name) => name.endsWith(KILL_NOTE));
  return names.map((name) => name.slice(0, -KILL_NOTE.length));
}

/** How much room these batches take. */
export function sizeOf(paths: readonly string[]): number {
  return paths.reduce((sum, path) => sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0), 0);
}

/** A batch as it stood when it was taken: a line of JSON, and then the rows of each chunk that it lists. */
export class BatchFile {
  private readonly stem: string;
  private readonly parts: readonly Uint8Array[];

  constructor(dir: string, batch: NumberedBatch) {
    const chunks = batch.chunks.map(({ stage, rows }) => [stage, rows.length]);
    const head = Buffer.from(`${JSON.stringify({ ...batch, chunks })}\n`);
    this.stem = join(inboxOf(dir), `${batch.app.id}.${String(batch.number).padStart(10, "0")}`);
    const rows = batch.chunks.map(({ rows }) => rows);
    // One large stage is not worth copying, and many small ones are not worth a write each.
    this.parts = [head, rows.length === 1 ? rows[0] : Buffer.concat(rows)];
  }

  async write(): Promise<void> {
    await promises.writeFile(`${this.stem}.tmp`, this.parts);
    await promises.rename(`${this.stem}.tmp`, this.stem + SUFFIX);
  }

  /** It may overtake `write`. */
  writeNow(): void {
    for (const part of this.parts) appendFileSync(`${this.stem}.now.tmp`, part);
    renameSync(`${this.stem}.now.tmp`, this.stem + SUFFIX);
  }
}

/** Nothing if the file is gone, or was cut short by a crash of the machine. */
export function readBatch(path: string): NumberedBatch | undefined {
  try {
    const bytes = readFileSync(path);
    let end = bytes.indexOf("\n") + 1;
    const batch = JSON.parse(bytes.toString("utf8", 0, end));
    const chunks = batch.chunks.map(([stage, length]: [string, number]) => {
      end += length;
      return { stage, rows: bytes.subarray(end - length, end) };
    });
    return end === bytes.length ? { ...batch, chunks } : undefined;
  } catch (error) {
    if (error instanceof SyntaxError || (error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}
