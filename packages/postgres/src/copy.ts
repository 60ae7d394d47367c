import { Buffer } from "node:buffer";
import { setImmediate as nextTurn } from "node:timers/promises";
import { batchRows } from "@hibana/records";
import type pg from "pg";
import type { Connection } from "./connection.ts";

// COPY in its binary format, as two of the driver's "submittables".

/** The signature, no flags and no extension. */
const HEADER = Buffer.from("PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0", "latin1");
const TRAILER = Buffer.from([0xff, 0xff]);

export const BLOCK_BYTES = 256 * 1024;
const BLOCK_ROWS = batchRows(1);
/** With this many blocks unread, the server must wait. */
const MAX_BLOCKS = 16;

interface Wire extends pg.Connection {
  sendCopyFromChunk(chunk: Buffer): void;
  endCopyFrom(): void;
}

abstract class Copy implements pg.Submittable {
  protected wire!: Wire;
  protected isDone = false;
  protected wake = (): void => {};
  private failure: unknown;
  private readonly sql: string;

  constructor(sql: string) {
    this.sql = sql;
  }

  start(connection: Connection): this {
    this.failure = connection.failure;
    return this.failure ? this : connection.client.query(this);
  }

  submit(wire: pg.Connection): void {
    this.wire = wire as Wire;
    (wire as unknown as { query(text: string): void }).query(this.sql);
  }

  handleCommandComplete(): void {}

  handleReadyForQuery(): void {
    this.isDone = true;
    this.wire.stream.resume();
    this.wake();
  }

  handleError(error: unknown): void {
    this.failure ??= error;
    this.wire?.stream.resume();
    this.wake();
  }

  protected async until(holds: () => boolean): Promise<void> {
    while (!this.failure && !holds()) {
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    }
    if (this.failure) throw this.failure;
  }
}

/** Gives a query's rows in blocks of whole rows. The last may end in the trailer. */
export class CopyOut extends Copy {
  private readonly blocks: Buffer[] = [];
  private block: Buffer = Buffer.allocUnsafe(BLOCK_BYTES);
  private bytes = 0;
  private rows = 0;
  private isFirst = true;

  constructor(query: string) {
    super(`COPY (${query}) TO STDOUT (FORMAT binary)`);
  }

  /** The server sends a message for each row, whose memory the driver uses again. */
  handleCopyData({ chunk }: { chunk: Buffer }): void {
    const row = this.isFirst ? chunk.subarray(HEADER.length) : chunk;
    this.isFirst = false;
    if (this.bytes + row.length > BLOCK_BYTES || this.rows === BLOCK_ROWS) this.endBlock();
    if (row.length > BLOCK_BYTES) {
      this.add(Buffer.from(row));
      return;
    }
    this.block.set(row, this.bytes);
    this.bytes += row.length;
    this.rows++;
  }

  override handleCommandComplete(): void {
    this.endBlock();
  }

  async next(): Promise<Buffer | undefined> {
    if (this.blocks.length <= 1) this.wire?.stream.resume();
    await this.until(() => this.blocks.length > 0 || this.isDone);
    return this.blocks.shift();
  }

  private endBlock(): void {
    if (this.bytes > 0) this.add(Buffer.from(this.block.subarray(0, this.bytes)));
    this.bytes = 0;
    this.rows = 0;
  }

  private add(block: Buffer): void {
    if (this.blocks.push(block) >= MAX_BLOCKS || block.length > BLOCK_BYTES) this.wire.stream.pause();
    this.wake();
  }
}

export class CopyIn extends Copy {
  private isAccepted = false;

  constructor(table: string) {
    super(`COPY ${table} FROM STDIN (FORMAT binary)`);
  }

  handleCopyInResponse(): void {
    this.isAccepted = true;
    this.wire.stream.on("drain", () => this.wake());
    this.wire.sendCopyFromChunk(HEADER);
    this.wake();
  }

  /** Copies the rows, once there is room. */
  async send(rows: Buffer): Promise<void> {
    await this.until(() => this.isAccepted && !this.wire.stream.writableNeedDrain);
    this.wire.sendCopyFromChunk(rows);
    // The socket moves, and a refusal is heard, only while the event loop turns.
    await nextTurn();
  }

  async finish(): Promise<void> {
    await this.send(TRAILER);
    await this.until(() => true);
    this.wire.endCopyFrom();
    await this.until(() => this.isDone);
  }
}
