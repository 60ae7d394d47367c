import { hashKeys, preview, recordColumn, recordsOf } from "@hibana/records";
import type { Operation, Waiting } from "../contract/operator.ts";
import { consume } from "../cursor.ts";
import { PermanentError } from "../failures.ts";

function notANumber(value: unknown): never {
  throw new PermanentError(
    `This action needs numbers, but one record is ${preview(value)}. Convert it with map first.`,
  );
}

function eachNumbers({ inputs, partition }: Operation, each: (numbers: readonly number[]) => void): Waiting<void> {
  return consume(inputs[0].read(partition), (batch) => {
    const records = recordsOf(batch);
    if (records.every((record) => typeof record === "number")) each(records);
    else each(records.map((x) => (typeof x === "number" || typeof x === "bigint" ? Number(x) : notANumber(x))));
  });
}

/** Numbers and bigints are summed apart, so that bigints stay exact. A part is absent if there were none. */
export interface Sums {
  number?: number;
  bigint?: bigint;
}

export function* sum({ inputs, partition }: Operation): Waiting<Sums> {
  const sums: Sums = {};
  yield* consume(inputs[0].read(partition), (batch) => {
    for (const record of recordsOf(batch)) {
      if (typeof record === "number") sums.number = (sums.number ?? 0) + record;
      else if (typeof record === "bigint") sums.bigint = (sums.bigint ?? 0n) + record;
      else notANumber(record);
    }
  });
  return sums;
}

export interface Moments {
  readonly count: number;
  readonly sum: number;
  /** The sum of squared distances from the mean. */
  readonly squares: number;
  readonly min: number;
  readonly max: number;
}

export const noMoments: Moments = { count: 0, sum: 0, squares: 0, min: Infinity, max: -Infinity };

/** Chan's formula, which stays accurate when the mean is far larger than the spread. */
export function mergeMoments(a: Moments, b: Moments): Moments {
  if (a.count === 0 || b.count === 0) return a.count === 0 ? b : a;
  const count = a.count + b.count;
  const gap = b.sum / b.count - a.sum / a.count;
  const squares = a.squares + b.squares + (gap * gap * a.count * b.count) / count;
  return { count, sum: a.sum + b.sum, squares, min: Math.min(a.min, b.min), max: Math.max(a.max, b.max) };
}

export function* moments(operation: Operation<{ readonly skipsNaN: boolean }>): Waiting<Moments> {
  let total = noMoments;
  yield* eachNumbers(operation, (all) => {
    const numbers = operation.options.skipsNaN ? all.filter((x) => !Number.isNaN(x)) : all;
    let { sum, squares, min, max } = noMoments;
    for (const x of numbers) {
      sum += x;
      min = Math.min(min, x);
      max = Math.max(max, x);
    }
    const mean = sum / numbers.length;
    for (const x of numbers) squares += (x - mean) * (x - mean);
    total = mergeMoments(total, { count: numbers.length, sum, squares, min, max });
  });
  return total;
}

/** Each bucket holds its lower edge, and the last its upper edge too. */
export function* histogram(operation: Operation<readonly number[]>): Waiting<Float64Array> {
  const edges = operation.options;
  const counts = new Float64Array(edges.length - 1);
  yield* eachNumbers(operation, (numbers) => {
    for (const x of numbers) {
      if (!(x >= edges[0] && x <= edges[counts.length])) continue;
      let low = 0;
      for (let high = counts.length - 1; low < high; ) {
        const middle = (low + high + 1) >> 1;
        if (x >= edges[middle]) low = middle;
        else high = middle - 1;
      }
      counts[low]++;
    }
  });
  return counts;
}

/** HyperLogLog: for each of `2 ** bits` registers, the longest run of leading zeros among its hashes, plus one. */
export function* distinctSketch({ inputs, partition, options: bits }: Operation<number>): Waiting<Uint8Array> {
  const registers = new Uint8Array(2 ** bits);
  yield* consume(inputs[0].read(partition), (batch) => {
    for (const hash of hashKeys(recordColumn(batch))) {
      const rank = Math.min(Math.clz32(hash << bits), 32 - bits) + 1;
      if (rank > registers[hash >>> (32 - bits)]) registers[hash >>> (32 - bits)] = rank;
    }
  });
  return registers;
}

export function estimateDistinct(sketches: readonly Uint8Array[]): number {
  if (sketches.length === 0) return 0;
  const registers = sketches.reduce((merged, sketch) => merged.map((rank, i) => Math.max(rank, sketch[i])));
  const size = registers.length;
  const empty = registers.filter((rank) => rank === 0).length;
  const raw = ((0.7213 / (1 + 1.079 / size)) * size * size) / registers.reduce((total, rank) => total + 2 ** -rank, 0);
  if (raw <= 2.5 * size && empty > 0) return Math.round(size * Math.log(size / empty));
  // Hashes have 32 bits, so large counts are corrected for collisions.
  return Math.round(-(2 ** 32) * Math.log1p(-Math.min(raw / 2 ** 32, 0.999)));
}
