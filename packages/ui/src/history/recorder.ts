import { once } from "node:events";
import { clearInterval, setInterval } from "node:timers";
import { Worker } from "node:worker_threads";
import type { Tracker } from "../model/tracker.ts";
import { createInbox, type HistoryOptions, listBatches, writeBatch } from "./inbox.ts";

const BATCH_EVERY_MS = 1000;
/** An idle driver still shows that it is alive. */
const IDLE_BATCH_EVERY_MS = 30_000;
/** Opening the database costs more than a short run does, so it waits until this many batches have gathered. */
const BATCHES_A_WRITE = 30;
/** Short runs never start the thread. The one that finds this many batches waits for them to be stored. */
const CROWDED_INBOX = 200;
const MAX_FAILED_WRITES = 3;

/** Records one run. It never throws: when the history cannot be written, it says why once and stops. */
export class Recorder {
  private readonly tracker: Tracker;
  private readonly options: HistoryOptions;
  private readonly warn: (reason: string) => void;
  private thread: Worker | undefined;
  private timer: NodeJS.Timeout | undefined;
  private writing: Promise<void> | undefined;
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
      if (listBatches(this.options.dir).length >= CROWDED_INBOX) await this.store(true);
    } catch (error) {
      return this.giveUp(error);
    }
    this.timer = setInterval(() => this.tick(), BATCH_EVERY_MS).unref();
    process.on("exit", this.finish);
  }

  /** Writes the last batch. It is synchronous, so that it also works on `process.exit`. */
  readonly finish = (): void => {
    if (this.isOver) return;
    this.tracker.end(Date.now());
    this.flush();
    this.stop();
  };

  private tick(): void {
    if (this.flush() && this.batches % BATCHES_A_WRITE === 0) this.writing ??= this.storeInBackground();
  }

  /** A database that is only busy gets more chances, and the batches wait in the inbox meanwhile. */
  private async storeInBackground(): Promise<void> {
    try {
      await this.store(false);
      this.failedWrites = 0;
    } catch (error) {
      if (++this.failedWrites === MAX_FAILED_WRITES) this.giveUp(error);
    }
    this.writing = undefined;
  }

  /** Says whether a batch was written. */
  private flush(): boolean {
    try {
      const now = Date.now();
      const batch = this.tracker.takeBatch(now);
      const isNews = batch.changes.length > 0 || batch.app.endTime !== undefined;
      if (!isNews && now - this.lastBatchTime < IDLE_BATCH_EVERY_MS) return false;
      writeBatch(this.options.dir, { ...batch, number: ++this.batches });
      this.lastBatchTime = now;
      return true;
    } catch (error) {
      this.giveUp(error);
      return false;
    }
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
