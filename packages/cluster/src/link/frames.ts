import type { Socket } from "node:net";
import { crc32 } from "node:zlib";

const HEADER_BYTES = 8;
/** Below this, one write of a copy is cheaper than two writes. */
const JOIN_BELOW_BYTES = 1 << 14;

/** Cuts a socket's stream into frames: a length, a CRC-32, and then the bytes. */
export class FramedSocket {
  readonly socket: Socket;
  /** Gives the reason, once the socket has closed. */
  readonly closed: Promise<string>;
  /** Small until the peer has proved who it is. */
  maxFrameBytes = 4096;
  /** Counts arrivals of any size, so that a long frame is not mistaken for silence. */
  arrivals = 0;
  #reason: string | undefined;
  #onFrame: ((frame: Uint8Array) => void) | undefined;
  readonly #early: Uint8Array[] = [];
  readonly #header = Buffer.alloc(HEADER_BYTES);
  #target: Uint8Array = this.#header;
  #filled = 0;

  constructor(socket: Socket) {
    this.socket = socket;
    socket.setNoDelay(true);
    socket.on("data", (chunk: Uint8Array) => this.#read(chunk));
    socket.on("error", (error) => this.close(error.message));
    this.closed = new Promise((resolve) => socket.on("close", () => resolve(this.#reason ?? "the connection closed")));
  }

  write(frame: Uint8Array): void {
    if (this.socket.destroyed) return;
    const header = Buffer.allocUnsafe(HEADER_BYTES);
    header.writeUInt32LE(frame.length, 0);
    header.writeUInt32LE(crc32(frame), 4);
    const pieces = frame.length < JOIN_BELOW_BYTES ? [Buffer.concat([header, frame])] : [header, frame];
    for (const piece of pieces) this.socket.write(piece);
  }

  /** The next frame, for exchanges that come before `listen`. */
  next(): Promise<Uint8Array> {
    return new Promise((resolve, reject) => {
      this.closed.then((reason) => reject(new Error(reason)));
      this.listen((frame) => {
        this.#onFrame = undefined;
        resolve(frame);
      });
    });
  }

  listen(onFrame: (frame: Uint8Array) => void): void {
    this.#onFrame = onFrame;
    for (const frame of this.#early.splice(0)) this.#deliver(frame);
  }

  close(reason: string): void {
    this.#reason ??= reason;
    this.socket.destroy();
  }

  #read(chunk: Uint8Array): void {
    this.arrivals++;
    for (let at = 0; at < chunk.length && !this.socket.destroyed; ) {
      const piece = chunk.subarray(at, at + this.#target.length - this.#filled);
      this.#target.set(piece, this.#filled);
      this.#filled += piece.length;
      at += piece.length;
      if (this.#filled === this.#target.length) this.#advance();
    }
  }

  #advance(): void {
    this.#filled = 0;
    if (this.#target === this.#header) {
      const length = this.#header.readUInt32LE(0);
      if (length === 0 || length > this.maxFrameBytes) this.close("the peer sent a frame of a bad length");
      else this.#target = new Uint8Array(length);
      return;
    }
    const frame = this.#target;
    this.#target = this.#header;
    if (crc32(frame) !== this.#header.readUInt32LE(4)) this.close("a frame failed its checksum");
    else this.#deliver(frame);
  }

  #deliver(frame: Uint8Array): void {
    if (this.#onFrame) this.#onFrame(frame);
    else this.#early.push(frame);
  }
}
