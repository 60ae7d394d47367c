import { once } from "node:events";
import { clearInterval, setInterval } from "node:timers";
import { Worker } from "node:worker_threads";
import type { Batch, Tracker } from "../model/tracker.ts";
import { BatchFile, createInbox, type HistoryOptions, listBatches, sizeOf } from "./inbox.ts";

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

/**
 * Records one run. It never throws: when the history cannot be written, it says why once and stops. It goes by the
 * machine's time, not by a `Clock`, since other processes tell from that whether the run is alive.
 */
export class Recorder {
  private readonly tracker: Tracker;
  private readonly options: HistoryOptions;
  private readonly warn: (reason: string) => void;
  private thread: Worker | undefined;
  private timer: NodeJS.Timeout | undefined;
  private writing: Promise<void> | undefined;
  private unwritten: BatchFile | undefined;
  private batches = 0;
  private lastBatchTime = 0;
  private failedWrites = 0;
  private isOver = false;

  constructor(tracker: Tracker, options: HistoryOptions, warn: (reason: string) => void) {
    this.tracker = tracker;
    this.options = options;
    this.warn = warn;
  }

  async start(): Promise<void> {
    try {
      createInbox(this.options.dir);
      const waiting = listBatches(this.options.dir);
      const fullness = Math.max(
        waiting.length / CROWDED_INBOX,
        sizeOf(waiting) / (this.options.maxBytes * INBOX_SHARE),
      );
      if (fullness >= 2) await this.store(true);
      else if (fullness >= 1) this.writing = this.storeInBackground(true);
    } catch (error) {
      return this.giveUp(error);
    }
    this.timer = setInterval(() => this.tick(), BATCH_EVERY_MS).unref();
    process.on("exit", this.finish);
  }

  /** Writes the last batch. It is synchronous, so that it also works on `process.exit`. */
  readonly finish = (exitCode = 0): void => {
    if (this.isOver) return;
    this.tracker.end(Date.now(), exitCode);
    try {
      this.unwritten?.writeNow();
      this.fileOf(this.tracker.takeBatch(Date.now())).writeNow();
      this.stop();
    } catch (error) {
      this.giveUp(error);
    }
  };

  /** Tasks are scheduled on this thread, so it never waits for the disk. A slow disk gets fewer, larger batches. */
  private async tick(): Promise<void> {
    if (this.unwritten) return;
    try {
      const batch = this.tracker.takeBatch(Date.now());
      if (batch.changes.length === 0 && Date.now() - this.lastBatchTime < IDLE_BATCH_EVERY_MS) return;
      this.lastBatchTime = Date.now();
      this.unwritten = this.fileOf(batch);
      await this.unwritten.write();
      this.unwritten = undefined;
      if (!this.isOver && this.batches % BATCHES_A_WRITE === 0) this.writing ??= this.storeInBackground(false);
    } catch (error) {
      this.giveUp(error);
    }
  }

  private fileOf(batch: Batch): BatchFile {
    return new BatchFile(this.options.dir, { ...batch, number: ++this.batches });
  }

  /** A database that is only busy gets more chances, and the batches wait in the inbox meanwhile. */
  private async storeInBackground(holdsProcess: boolean): Promise<void> {
    try {
      await this.store(holdsProcess);
      this.failedWrites = 0;
    } catch (error) {
      if (++this.failedWrites === MAX_FAILED_WRITES) this.giveUp(error);
    }
    this.writing = undefined;
  }

  /** SQLite waits for locks and for the disk, so it runs in a thread. */
  private async store(holdsProcess: boolean): Promise<void> {
    this.thread ??= new Worker(new URL("./thread.ts", import.meta.url), { workerData: this.options });
    const answer = once(this.thread, "message");
    this.thread.postMessage(null);
    if (!holdsProcess) this.thread.unref();
    const [failure] = await answer;
    this.thread.unref();
    if (failure !== null) throw new Error(failure);
  }

  private giveUp(error: unknown): void {
    if (!this.isOver) this.warn((error as Error).message);
    this.stop();
    this.tracker.stopRecording();
  }

  private stop(): void {
    this.isOver = true;
    clearInterval(this.timer);
    process.off("exit", this.finish);
    // A thread that is ended in a transaction could keep the database locked.
    void Promise.resolve(this.writing).then(() => this.thread?.terminate());
  }
}
