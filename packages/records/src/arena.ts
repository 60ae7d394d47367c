import { type ArrayType, aligned, allocate, recycle } from "./buffers.ts";

export interface Memory {
  /** An array with arbitrary contents. */
  array<Values>(type: ArrayType<Values>, length: number): Values;
}

/** For what outlives a batch, such as a dictionary. */
export const HEAP: Memory = { array: (type, length) => new type(length) };

/** Hands out the same memory for each page or batch. Fresh arrays would cost a full collection every few megabytes. */
export class Arena implements Memory {
  #block = new Uint8Array(0);
  #buffer: ArrayBufferLike = this.#block.buffer;
  #outgrown: Uint8Array[] = [];
  #used = 0;

  array<Values>(type: ArrayType<Values>, length: number): Values {
    if (!(length >= 0)) throw new Error("a length is negative");
    const bytes = aligned(length * type.BYTES_PER_ELEMENT);
    if (this.#used + bytes > this.#buffer.byteLength) {
      this.#outgrown.push(this.#block);
      this.#block = allocate(Uint8Array, Math.max(this.#used + bytes, 2 * this.#used)) as Uint8Array<ArrayBuffer>;
      this.#buffer = this.#block.buffer;
      this.#used = 0;
    }
    this.#used += bytes;
    return new type(this.#buffer, this.#used - bytes, length);
  }

  /** Ends the life of every array so far. */
  reset(): void {
    while (this.#outgrown.length > 0) recycle(this.#outgrown.pop() as Uint8Array);
    this.#used = 0;
  }

  /** Gives its memory back, after which it must not be used. */
  close(): void {
    this.reset();
    recycle(this.#block);
  }
}
