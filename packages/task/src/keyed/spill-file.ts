import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { type Batch, decodeBatch, lendFrame, openFrames, sealFrame } from "@hibana/records";
import type { Task } from "../contract/operator.ts";
import { FileWriter } from "../files/file-writer.ts";
import { fileSource } from "../files/sources.ts";

/** Batches put aside on disk. The file goes when it has been drained, or when the task ends. */
export class SpillFile {
  bytes = 0;
  rowCount = 0;
  largestFrameBytes = 0;
  private readonly task: Task;
  private readonly path: string;
  private writer: FileWriter | undefined;

  constructor(task: Task) {
    this.task = task;
    this.path = join(task.scratchDir(), randomUUID());
  }

  write(batch: Batch): void {
    this.writer ??= new FileWriter(this.path);
    lendFrame(batch, (frame) => {
      this.writer?.write(sealFrame(frame, { compress: false, checksum: true }));
      this.largestFrameBytes = Math.max(this.largestFrameBytes, frame.length);
    });
    this.rowCount += batch.length;
  }

  /** Call it once, after the last write. */
  finish(): void {
    this.writer?.flush();
    this.bytes = this.writer?.length ?? 0;
    this.task.metrics.spilledBytes += this.bytes;
    this.writer = undefined;
  }

  *read(): Generator<Batch> {
    for (const frame of openFrames(fileSource(this.path, [0, this.bytes]))) {
      this.task.checkCancelled();
      yield decodeBatch(frame);
    }
  }

  /** Reads it for the last time. */
  *drain(): Generator<Batch> {
    yield* this.read();
    rmSync(this.path, { force: true });
  }
}
