import type { Batch, Lane } from "./batch.ts";
import { Column, columnBytes } from "./column/column.ts";

const SAMPLED_ITEMS = 8;
const SAMPLED_DEPTH = 5;
const SAMPLED_FIELDS = 32;
/** An object with more fields is being used as a map, and pays for each name. */
const MAX_SHAPED_FIELDS = 256;
const DICTIONARY_ENTRY_BYTES = 56;

/** Roughly the heap that a value takes. Collections are sampled, so large ones cost little more than small ones. */
export function estimateBytes(value: unknown, depth = 0): number {
  if (typeof value === "string") return 24 + value.length;
  if (typeof value !== "object" || value === null) return 8;
  if (ArrayBuffer.isView(value)) return 64 + value.byteLength;
  if (depth > SAMPLED_DEPTH) return 64;
  if (Array.isArray(value) && (value.length < MAX_SHAPED_FIELDS || value.length >> 1 in value))
    return 40 + value.length * meanBytes(value, SAMPLED_ITEMS >> (depth >> 1), depth + 1);
  if (value instanceof Map || value instanceof Set) {
    return 96 + value.size * (24 + meanBytes(value[Symbol.iterator]().take(4).toArray(), 4, depth + 1));
  }
  const fields = Object.values(value);
  const entryBytes = fields.length > MAX_SHAPED_FIELDS ? DICTIONARY_ENTRY_BYTES : 0;
  return 32 + fields.length * (entryBytes + meanBytes(fields, SAMPLED_FIELDS >> depth, depth + 1));
}

/** The mean estimate over evenly spaced items. */
export function meanBytes(items: readonly unknown[], samples: number, depth = 0): number {
  const count = Math.min(items.length, samples);
  let bytes = 0;
  for (let i = 0; i < count; i++) bytes += estimateBytes(items[Math.floor(((i + 0.5) * items.length) / count)], depth);
  return count === 0 ? 0 : bytes / count;
}

export function laneBytes(lane: Lane): number {
  return lane instanceof Column ? columnBytes(lane) : lane.length * meanBytes(lane, 2);
}

export function batchBytes(batch: Batch): number {
  return laneBytes(batch.values) + (batch.keys === undefined ? 0 : laneBytes(batch.keys));
}
