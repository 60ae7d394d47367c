import { type MemoryClient, pushSpan, type TaskHandle, totalLength } from "@hibana/task";

/** So much is used without asking. */
const LEAST_BYTES = 1024 * 1024;
const MOST_BYTES = 32 * 1024 * 1024;
const BYTES_PER_REDUCER = 32 * 1024;
/** Copying a frame this large would cost more than the write that it saves. */
const DIRECT_BYTES = 64 * 1024;

/** Takes some of one reducer's bytes. They are valid only during the call. */
export type Drain = (reducer: number, pieces: readonly Uint8Array[]) => void;

/** Gathers small frames by reducer, within a bound, so that they reach the disk in long runs and in their order. */
export class RunBuffer {
  private readonly task: TaskHandle;
  private readonly memory: MemoryClient;
  private readonly drain: Drain;
  private readonly wanted: number;
  private readonly spans = new Map<number, number[]>();
  private bytes = new Uint8Array(0);
  private used = 0;
  private acquired = 0;

  constructor(task: TaskHandle, memory: MemoryClient, numReducers: number, drain: Drain) {
    this.task = task;
    this.memory = memory;
    this.drain = drain;
    this.wanted = Math.min(Math.max(numReducers * BYTES_PER_REDUCER, LEAST_BYTES), MOST_BYTES);
  }

  write(reducer: number, pieces: readonly Uint8Array[]): void {
    const length = totalLength(pieces);
    if (length >= DIRECT_BYTES) {
      this.drain(reducer, [...this.take(reducer), ...pieces]);
      return;
    }
    if (this.used + length > this.bytes.length && !this.grow()) this.flush();
    const spans = this.spans.get(reducer) ?? [];
    this.spans.set(reducer, spans);
    pushSpan(spans, this.used, length);
    for (const piece of pieces) {
      this.bytes.set(piece, this.used);
      this.used += piece.length;
    }
  }

  flush(): void {
    for (const reducer of Uint32Array.from(this.spans.keys()).sort()) this.drain(reducer, this.take(reducer));
    this.used = 0;
  }

  release(): void {
    if (this.acquired > 0) this.memory.release(this.task, this.acquired);
    this.acquired = 0;
  }

  private take(reducer: number): Uint8Array[] {
    const spans = this.spans.get(reducer) ?? [];
    const pieces: Uint8Array[] = [];
    for (let i = 0; i < spans.length; i += 2) pieces.push(this.bytes.subarray(spans[i], spans[i] + spans[i + 1]));
    this.spans.delete(reducer);
    return pieces;
  }

  private grow(): boolean {
    const size = Math.max(this.bytes.length * 2, DIRECT_BYTES);
    if (size > this.wanted) return false;
    if (size > LEAST_BYTES) {
      if (!this.memory.acquire(this.task, this.bytes.length)) return false;
      this.acquired += this.bytes.length;
    }
    const larger = new Uint8Array(size);
    larger.set(this.bytes);
    this.bytes = larger;
    return true;
  }
}
