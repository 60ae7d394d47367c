// A block store. It keeps cached partitions compressed, and refuses those that would pass its limit.
import { zstdCompressSync, zstdDecompressSync } from "node:zlib";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { type BlockData, type BlockId, MemoryStore } from "hibana/core";

const keyOf = ({ rddId, partition }: BlockId): string => `${rddId}/${partition}`;

function unpacked(packed: Uint8Array): BlockData {
  const bytes = zstdDecompressSync(packed);
  const read: BlockData["read"] = (offset, length) =>
    Effect.sync(() => new Uint8Array(bytes.subarray(offset, offset + length)));
  return { length: bytes.length, read };
}

export function zstdStoreLayer({ maxBytes }: { readonly maxBytes: number }): Layer.Layer<MemoryStore> {
  return Layer.sync(MemoryStore, () => {
    const blocks = new Map<string, Uint8Array>();
    let usedBytes = 0;
    return {
      put: (block, data) =>
        Effect.map(data.read(0, data.length), (bytes) => {
          const packed = zstdCompressSync(bytes);
          if (usedBytes + packed.length > maxBytes) return false;
          blocks.set(keyOf(block), packed);
          usedBytes += packed.length;
          return true;
        }),
      open: (block) =>
        Effect.sync(() => {
          const packed = blocks.get(keyOf(block));
          return packed && unpacked(packed);
        }),
      remove: (block) =>
        Effect.sync(() => {
          usedBytes -= blocks.get(keyOf(block))?.length ?? 0;
          blocks.delete(keyOf(block));
        }),
    };
  });
}
