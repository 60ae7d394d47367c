import { hasHoles } from "../column/extras.ts";
import { nanosOf } from "../precise-date.ts";
import { bindType, valueTypeOf } from "../types/registry.ts";
import { absorb, digestInteger, digestNumber } from "./mix.ts";

/** A value need not be one that can be stored, so it may be circular. */
const SUSPECT_DEPTH = 8;
const MAX_DEPTH = 1000;

function digestText(text: string): number {
  let digest = ~text.length;
  let at = 0;
  for (; at + 1 < text.length; at += 2) digest = absorb(digest, text.charCodeAt(at) | (text.charCodeAt(at + 1) << 16));
  return at < text.length ? absorb(digest, text.charCodeAt(at)) : digest;
}

function digestItems(seed: number, items: ArrayLike<unknown>, depth: number, seen: Set<object> | undefined): number {
  let digest = absorb(seed, items.length);
  for (let i = 0; i < items.length; i++) digest = absorb(digest, digestValue(items[i], depth + 1, seen));
  return digest;
}

function digestObject(value: object, depth: number, seen: Set<object> | undefined): number {
  if (ArrayBuffer.isView(value))
    return digestItems(digestText(value.constructor.name), value as Uint8Array, depth, seen);
  if (Array.isArray(value) && !hasHoles(value)) return digestItems(1, value, depth, seen);
  const prototype = Object.getPrototypeOf(value);
  if (prototype !== Object.prototype) {
    if (value instanceof Date) return absorb(digestNumber(value.getTime()), ~nanosOf(value));
    if (value instanceof Map || value instanceof Set)
      return digestItems(value instanceof Map ? 2 : 5, [...value], depth, seen);
    const type = valueTypeOf(prototype);
    if (type) return digestItems(3, type.split(value, type.name && bindType(type, prototype).home), depth, seen);
  }
  let digest = prototype === Object.prototype ? 4 : digestText(prototype?.constructor?.name ?? "");
  const fields = value as Record<string | symbol, unknown>;
  for (const name of Object.getOwnPropertyNames(value)) {
    digest = absorb(absorb(digest, digestText(name)), digestValue(fields[name], depth + 1, seen));
  }
  for (const key of Object.getOwnPropertySymbols(value))
    digest = absorb(digest, digestValue(fields[key], depth + 1, seen));
  return digest;
}

/** 32 bits that depend on all of a value, and are the same in every process. They are not those of `digestRows`. */
export function digestValue(value: unknown, depth = 0, seen?: Set<object>): number {
  if (typeof value === "number") return digestNumber(value);
  if (typeof value === "string") return digestText(value);
  if (typeof value === "function") return 0;
  if (typeof value !== "object" || value === null) return ~digestText(String(value));
  if (depth < SUSPECT_DEPTH) return digestObject(value, depth, undefined);
  if (depth > MAX_DEPTH || seen?.has(value)) return digestInteger(depth);
  return digestObject(value, depth, (seen ?? new Set<object>()).add(value));
}
