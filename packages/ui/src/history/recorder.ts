import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { Worker } from "node:worker_threads";
import { type Ending, KILL_NOTES_VARIABLE, lifecycle, sleepInBackground } from "@hibana/core";
import { orElse, runtime } from "@hibana/runtime";
import * as Effect from "effect/Effect";
import * as Runtime from "effect/Runtime";
import type { Batch, Tracker } from "../model/tracker.ts";
import { BatchFile, createInbox, type HistoryOptions, killNoteOf, listBatches, sizeOf } from "./inbox.ts";

const BATCH_EVERY_MS = 1000;
/** An idle driver still shows that it is alive. */
const IDLE_BATCH_EVERY_MS = 30_000;
/** Opening the database costs more than a short run does, so it waits until this many batches have gathered. */
const BATCHES_A_WRITE = 30;
/**
 * Short runs never start the thread, but for one that finds this many batches, or this share of the history's room
 * taken. If runs keep exiting before it is done, the one that finds twice as much waits for it.
 */
const CROWDED_INBOX = 100;
const INBOX_SHARE = 1 / 8;
const MAX_FAILED_WRITES = 3;

type Warn = (reason: string) => Effect.Effect<void>;

/**
 * Records one run until the scope closes. It never fails: when it cannot write, it says why once and stops. Batches bear
 * the wall's time, whatever the Clock, since other processes judge by it whether the driver lives.
 */
export const record = Effect.fnUntraced(function* (tracker: Tracker, options: HistoryOptions, warn: Warn) {
  const run = Runtime.runSync(yield* Effect.runtime());
  const life = yield* lifecycle;
  let recorded: Ending | undefined;
  let hasGivenUp = false;
  let thread: Worker | undefined;
  let storing: Promise<void> | undefined;
  let unwritten: BatchFile | undefined;
  let batches = 0;
  let lastBatchTime = 0;
  let failedWrites = 0;
  let isOver = false;

  const fileOf = (batch: Batch): BatchFile => new BatchFile(options.dir, { ...batch, number: ++batches });

  function stop(): void {
    isOver = true;
    // A thread that is ended in a transaction could keep the database locked.
    void Promise.resolve(storing).then(() => thread?.terminate());
  }

  function giveUp(error: unknown): void {
    if (!isOver) run(warn((error as Error).message));
    hasGivenUp ||= !isOver;
    stop();
    tracker.stopRecording();
  }

  /** SQLite waits for locks and for the disk, so it runs in a thread. */
  async function store(holdsProcess: boolean): Promise<void> {
    thread ??= new Worker(new URL("./thread.ts", import.meta.url), {
      ...runtime.threadOptions?.(),
      workerData: options,
    });
    const answer = once(thread, "message");
    thread.postMessage(null);
    if (!holdsProcess) thread.unref();
    const [failure] = await answer;
    thread.unref();
    if (failure !== null) throw new Error(failure);
    failedWrites = 0;
  }

  /** A database that is only busy gets more chances, and the batches wait in the inbox meanwhile. */
  async function storeInBackground(holdsProcess: boolean): Promise<void> {
    await store(holdsProcess).catch((error) => ++failedWrites === MAX_FAILED_WRITES && giveUp(error));
    storing = undefined;
  }

  async function start(): Promise<void> {
    createInbox(options.dir);
    const killNotes = process.env[KILL_NOTES_VARIABLE];
    if (killNotes)
      orElse(() => appendFileSync(killNotes, `${killNoteOf(options.dir, tracker.run.app.id)}\n`), undefined);
    const waiting = listBatches(options.dir);
    const fullness = Math.max(waiting.length / CROWDED_INBOX, sizeOf(waiting) / (options.maxBytes * INBOX_SHARE));
    if (fullness >= 2) await store(true);
    else if (fullness >= 1) storing = storeInBackground(true);
    life.atExit(finish);
  }

  /** Tasks are scheduled on this thread, so it never waits for the disk. A slow disk gets fewer, larger batches. */
  async function writeBatch(): Promise<void> {
    if (isOver) return;
    const now = Date.now();
    const batch = tracker.takeBatch(now);
    if (batch.changes.length === 0 && now - lastBatchTime < IDLE_BATCH_EVERY_MS) return;
    lastBatchTime = now;
    unwritten = fileOf(batch);
    await unwritten.write();
    unwritten = undefined;
    if (!isOver && batches % BATCHES_A_WRITE === 0) storing ??= storeInBackground(false);
  }

  /** Writes the last batch, and another if the process then ends badly. It is synchronous, so that it works at exit. */
  function finish(): void {
    if (hasGivenUp || recorded === life.ending) return;
    const now = Date.now();
    recorded = life.ending;
    tracker.end(now, recorded);
    try {
      if (!isOver) unwritten?.writeNow();
      fileOf(tracker.takeBatch(now)).writeNow();
      stop();
    } catch (error) {
      giveUp(error);
    }
  }

  const attempt = (step: () => Promise<void>): Effect.Effect<void> => Effect.promise(() => step().catch(giveUp));
  yield* Effect.acquireRelease(attempt(start), () => Effect.sync(finish));
  const round = Effect.zipRight(sleepInBackground(BATCH_EVERY_MS), attempt(writeBatch));
  yield* round.pipe(Effect.forever, Effect.interruptible, Effect.forkScoped);
});
