import { rmSync } from "node:fs";
import { sealFrame } from "@hibana/records";
import { type BlockWriter, DiskFullError, FileWriter, type PageBuffer, type StorageLevel } from "@hibana/task";
import { type BlockOptions, CommitBlock, StageFile, stagingPath } from "./protocol.ts";
import type { BlockUse } from "./reader.ts";

interface BlockWriting extends BlockUse {
  readonly options: BlockOptions;
  readonly level: StorageLevel;
  readonly writerId: number;
}

/** Gathers a block in pages or in a file, as its level and the budget allow. With neither, the block has been given up. */
export class StagingWriter implements BlockWriter {
  private readonly writing: BlockWriting;
  private pages: PageBuffer | undefined;
  private file: FileWriter | undefined;

  constructor(writing: BlockWriting) {
    this.writing = writing;
    const { level, memory, block } = writing;
    if (level.useMemory) this.pages = memory.buffer({ kind: "cache", id: block.rddId });
    else if (level.useDisk || level.useOffHeap) this.file = this.stageFile();
  }

  write(frame: Uint8Array): void {
    if (!this.pages && !this.file) return;
    // Checksums are written even to memory, where they are not verified, so that a block can move as it is.
    const pieces = sealFrame(frame, { compress: this.writing.level.compressed, checksum: true });
    if (this.pages?.append(pieces)) return;
    if (this.pages) this.leaveMemory(this.pages);
    this.useFile((file) => file.write(pieces));
  }

  commit(): void {
    const { host, block, level } = this.writing;
    this.useFile((file) => file.flush());
    const data = this.file ? { path: this.file.path, length: this.file.length } : this.pages?.finish();
    if (data) host.call(CommitBlock, { block, level, data });
    this.pages = this.file = undefined;
  }

  abort(): void {
    this.pages?.discard();
    if (this.file) rmSync(this.file.path, { force: true });
    this.pages = this.file = undefined;
  }

  private stageFile(): FileWriter {
    const { host, options, task, level, writerId } = this.writing;
    const root = level.useOffHeap ? options.offHeapDir : host.localDir;
    const path = stagingPath(root, task.launch.taskId, writerId);
    host.send(StageFile, path);
    return new FileWriter(path);
  }

  private leaveMemory(pages: PageBuffer): void {
    if (this.writing.level.useDisk) {
      this.file = this.stageFile();
      this.file.write(pages.contents());
    }
    pages.discard();
    this.pages = undefined;
  }

  /** Shared memory that runs out is like any other memory: the block is just not kept. A full disk is an error. */
  private useFile(use: (file: FileWriter) => void): void {
    if (!this.file) return;
    const { level, options } = this.writing;
    try {
      use(this.file);
      if (level.useOffHeap && this.file.length > options.offHeapBytes) this.abort();
    } catch (error) {
      this.abort();
      if (!(level.useOffHeap && error instanceof DiskFullError)) throw error;
    }
  }
}
