import { sealFrame } from "@hibana/records";
import {
  type Host,
  type MemoryClient,
  type PageBuffer,
  type ShuffleWriter,
  type TaskHandle,
  writeAt,
} from "@hibana/task";
import { dataPath, indexPath, type MapOutputId } from "../files.ts";
import { type FileLayout, IndexBuilder } from "../map-index.ts";
import { CommitMemory, type ShuffleOptions } from "../protocol.ts";
import { RunBuffer } from "./run-buffer.ts";

export interface Writing {
  readonly host: Host;
  readonly memory: MemoryClient;
  readonly options: ShuffleOptions;
  readonly task: TaskHandle;
  readonly shuffleId: number;
  readonly numReducers: number;
}

/** What the layouts' writers share. The main thread removes the files of a task that does not succeed. */
export abstract class MapWriter implements ShuffleWriter {
  protected readonly writing: Writing;
  protected readonly index: IndexBuilder;
  protected readonly runs: RunBuffer;
  private readonly id: MapOutputId;
  private readonly fileLayout: FileLayout;

  constructor(writing: Writing) {
    const { host, memory, options, task, shuffleId, numReducers } = writing;
    this.writing = writing;
    this.id = { shuffleId, mapId: task.launch.taskId };
    this.fileLayout = { layout: options.layout, core: host.slot };
    this.index = new IndexBuilder(numReducers);
    this.runs = new RunBuffer(task, memory, numReducers, (reducer, pieces) => this.writeRun(reducer, pieces));
  }

  write(reducer: number, frame: Uint8Array): void {
    // Checksums are written even to memory, where they are not verified, so that an output can move as it is.
    this.store(reducer, sealFrame(frame, { compress: this.writing.options.compress, checksum: true }));
  }

  commit(): Float64Array {
    this.runs.flush();
    this.runs.release();
    this.publish(this.index.encode(this.fileLayout));
    const sizes = this.index.sizes();
    this.writing.task.metrics.shuffleWriteBytes += sizes.reduce((sum, size) => sum + size, 0);
    return sizes;
  }

  abort(): void {
    this.runs.release();
  }

  protected store(reducer: number, pieces: readonly Uint8Array[]): void {
    this.runs.write(reducer, pieces);
  }

  protected dataPath(reducer: number): string {
    return dataPath(this.writing.host.localDir, this.id, this.fileLayout, reducer);
  }

  /** Gives none when output must be readable from its files alone. */
  protected openPages(): PageBuffer | undefined {
    const { memory, options, shuffleId } = this.writing;
    return options.durable ? undefined : memory.buffer({ kind: "shuffle", id: shuffleId });
  }

  /** Hands the pages over, with the index at their end, if the budget has room for it. */
  protected keepInMemory(pages: PageBuffer | undefined, index: Uint8Array): boolean {
    const { host, shuffleId } = this.writing;
    if (!pages?.append([index])) return false;
    const indexStart = pages.length - index.length;
    host.send(CommitMemory, { shuffleId, written: pages.finish(), indexStart }, { canWait: true });
    return true;
  }

  protected writeIndex(index: Uint8Array): void {
    writeAt(indexPath(this.writing.host.localDir, this.id), 0, [index]);
  }

  /** Puts bytes on disk, and notes their place in the index. */
  protected abstract writeRun(reducer: number, pieces: readonly Uint8Array[]): void;

  protected abstract publish(index: Uint8Array): void;
}
