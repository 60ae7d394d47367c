import { hashKeys, keyColumn, pairsOf } from "@hibana/records";
import type { Operation, Waiting } from "../contract/operator.ts";

// A Bloom filter of one side of a join, by which the other drops rows that cannot match before they are shuffled.

export interface Sieve {
  /** Absent if there were too many keys. */
  readonly words: Int32Array | undefined;
}

const BITS_PER_KEY = 16;

/** Three bits of one word, so that a key costs one load. The word comes from the hash's high bits. */
function maskOf(hash: number): number {
  const spread = Math.imul(hash, 0x9e3779b1);
  return (1 << (spread >>> 27)) | (1 << (spread >>> 22)) | (1 << (spread >>> 17));
}

export function sieveOf(hashes: readonly Int32Array[]): Int32Array {
  const count = hashes.reduce((sum, some) => sum + some.length, 0);
  const words = new Int32Array(2 ** Math.max(1, Math.ceil(Math.log2((count * BITS_PER_KEY) / 32))));
  const shift = Math.clz32(words.length) + 1;
  for (const some of hashes) for (let i = 0; i < some.length; i++) words[some[i] >>> shift] |= maskOf(some[i]);
  return words;
}

/** The rows whose keys may be in the sieve. */
export function sifted(words: Int32Array, hashes: Int32Array): Int32Array {
  const shift = Math.clz32(words.length) + 1;
  const kept = new Int32Array(hashes.length);
  let count = 0;
  for (let row = 0; row < hashes.length; row++) {
    const mask = maskOf(hashes[row]);
    if ((words[hashes[row] >>> shift] & mask) === mask) kept[count++] = row;
  }
  return kept.subarray(0, count);
}

/** The hashes of a partition's keys, or nothing if there are more than the options allow. */
export function* keyHashes({ inputs, partition, options }: Operation<number>): Waiting<Int32Array[] | undefined> {
  const hashes: Int32Array[] = [];
  let left = options;
  for (const step of inputs[0].read(partition, { pairs: true })) {
    if (step instanceof Promise) {
      yield step;
      continue;
    }
    left -= step.length;
    if (left < 0) return undefined;
    hashes.push(hashKeys(keyColumn(pairsOf(step))));
  }
  return hashes;
}
