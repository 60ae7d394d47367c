import type { Batch, Lane } from "./batch.ts";
import { classIdFor, defineField, isMatch } from "./classes.ts";
import { Column, columnBytes } from "./column/column.ts";
import { copyTypedArray, typedArrayNames } from "./column/typed-arrays.ts";
import { assertSupported } from "./column/unsupported.ts";

const SUSPECT_DEPTH = 64;

/** A deep copy of a record, so that a function may change it without changing anything else. */
export function copyValue<Value>(value: Value): Value {
  return typeof value === "object" && value !== null ? (copy(value, 0) as Value) : value;
}

function copy(value: unknown, depth: number): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (depth === SUSPECT_DEPTH) assertSupported([value], "record…");
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Array.prototype) {
    if (isMatch(value as unknown[])) return Object.assign([], copy({ ...value }, depth));
    const items = (value as unknown[]).slice();
    for (let i = 0; i < items.length; i++) if (typeof items[i] === "object") items[i] = copy(items[i], depth + 1);
    return items;
  }
  if (prototype !== Object.prototype) {
    if (prototype === Date.prototype) return new Date(value as Date);
    if (prototype === Set.prototype) return new Set(copy([...(value as Set<unknown>)], depth) as unknown[]);
    if (prototype === Map.prototype) return new Map(copy([...(value as Map<unknown, unknown>)], depth) as []);
    const typedArray = typedArrayNames.get(prototype);
    if (typedArray) return copyTypedArray(value as Uint8Array, typedArray);
    classIdFor(prototype);
  }
  const fields = value as Record<string, unknown>;
  if (prototype !== Object.prototype) {
    const instance = Object.create(prototype);
    for (const name of Object.keys(fields)) defineField(instance, name, copy(fields[name], depth + 1));
    return instance;
  }
  const plain = { ...fields };
  for (const name in plain) if (typeof plain[name] === "object") plain[name] = copy(plain[name], depth + 1);
  return plain;
}

const SAMPLED_ITEMS = 8;
const SAMPLED_DEPTH = 5;
const SAMPLED_FIELDS = 32;

/** Roughly the heap that a value takes. Collections are sampled, so large ones cost little more than small ones. */
export function estimateBytes(value: unknown, depth = 0): number {
  if (typeof value === "string") return 24 + value.length;
  if (typeof value !== "object" || value === null) return 8;
  if (ArrayBuffer.isView(value)) return 64 + value.byteLength;
  if (depth > SAMPLED_DEPTH) return 64;
  if (Array.isArray(value)) return 40 + value.length * meanBytes(value, SAMPLED_ITEMS >> (depth >> 1), depth + 1);
  if (value instanceof Map || value instanceof Set) {
    return 96 + value.size * (24 + meanBytes(value[Symbol.iterator]().take(4).toArray(), 4, depth + 1));
  }
  const fields = Object.values(value);
  return 32 + fields.length * meanBytes(fields, SAMPLED_FIELDS >> depth, depth + 1);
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
