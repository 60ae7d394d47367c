// Encoding and decoding a message copies its bytes three times, on the main threads. So the large chunks of a shuffle
// follow their reply instead, each in a frame of its own.

const MIN_ATTACHED_BYTES = 1 << 16;
const NOTHING = new Uint8Array(0);

export interface Detached {
  /** The reply, in which the chunks at the `attached` indexes are empty. */
  readonly value: unknown;
  readonly attached: readonly number[];
  readonly frames: readonly Uint8Array[];
}

export function detachChunks(chunks: readonly { readonly bytes?: unknown }[]): Detached {
  const attached: number[] = [];
  const frames: Uint8Array[] = [];
  const value = chunks.map((chunk, index) => {
    if (!(chunk.bytes instanceof Uint8Array) || chunk.bytes.length < MIN_ATTACHED_BYTES) return chunk;
    attached.push(index);
    frames.push(chunk.bytes);
    return { ...chunk, bytes: NOTHING };
  });
  return { value, attached, frames };
}

/** The reply came from another process, and is checked afterwards. */
export function attachChunks({ value, attached, frames }: Detached): unknown {
  const byIndex = new Map(attached.map((index, i) => [index, frames[i]]));
  if (!Array.isArray(value)) return undefined;
  return value.map((chunk, index) => (byIndex.has(index) ? { ...chunk, bytes: byIndex.get(index) } : chunk));
}
