import {
  allocate,
  type Batch,
  Column,
  hashKeys,
  Kind,
  preview,
  recordColumn,
  recordsOf,
  recycle,
  rows,
} from "@hibana/records";
import type { Operation, Waiting } from "../contract/operator.ts";
import { consume } from "../cursor.ts";
import { PermanentError } from "../failures.ts";
import { addSums, type ExactSum, meanOf, noSum, sumOfBigint, sumOfNumbers } from "./exact-sum.ts";

function notANumber(value: unknown): never {
  // A decimal library's value prints like a number.
  const isDecimal = typeof value === "object" && value !== null && "plus" in value && "toFixed" in value;
  const [what, remedy] = isDecimal
    ? ["a decimal library's ", "For an exact total, use reduce((a, b) => a.plus(b))."]
    : ["", "Convert it with map first."];
  throw new PermanentError(`This action needs numbers, but one record is ${what}${preview(value)}. ${remedy}`);
}

interface Numbers {
  readonly length: number;
  /** With each bigint rounded. */
  readonly values: ArrayLike<number>;
  /** As they came, if there is a bigint among them. */
  readonly records?: readonly unknown[];
  sum(): ExactSum;
}

function numbersIn(batch: Batch, skipsNaN: boolean): Numbers {
  const { keys, values: lane, length } = batch;
  if (!keys && !skipsNaN && lane instanceof Column && lane.kind === Kind.number) {
    const values = lane.data as Float64Array;
    return { length, values, sum: () => sumOfNumbers(values, length) };
  }
  const records = skipsNaN ? recordsOf(batch).filter((record) => !Number.isNaN(record)) : recordsOf(batch);
  if (records.every((record) => typeof record === "number")) {
    return { length: records.length, values: records, sum: () => sumOfNumbers(records, records.length) };
  }
  const values = records.map((x) => (typeof x === "number" || typeof x === "bigint" ? Number(x) : notANumber(x)));
  const sum = (): ExactSum => {
    const numbers = records.filter((record) => typeof record === "number");
    const whole = records.reduce((total: bigint, x) => (typeof x === "bigint" ? total + x : total), 0n);
    return addSums(sumOfNumbers(numbers, numbers.length), sumOfBigint(whole));
  };
  return { length: values.length, values, records, sum };
}

function eachNumbers({ inputs, partition }: Operation, each: (numbers: Numbers) => void): Waiting<void> {
  return consume(inputs[0].read(partition), (batch) => each(numbersIn(batch, false)));
}

export function* sum(operation: Operation): Waiting<ExactSum> {
  let total = noSum;
  yield* eachNumbers(operation, (numbers) => {
    total = addSums(total, numbers.sum());
  });
  return total;
}

export interface Moments {
  readonly count: number;
  readonly sum: ExactSum;
  readonly mean: number;
  /** The sum of squared distances from the mean. */
  readonly squares: number;
  readonly min: number;
  readonly max: number;
}

export const noMoments: Moments = { count: 0, sum: noSum, mean: 0, squares: 0, min: Infinity, max: -Infinity };

/** Chan's formula, which stays accurate when the mean is far larger than the spread. */
export function mergeMoments(a: Moments, b: Moments): Moments {
  if (a.count === 0 || b.count === 0) return a.count === 0 ? b : a;
  const count = a.count + b.count;
  const sum = addSums(a.sum, b.sum);
  const gap = b.mean - a.mean;
  const squares = a.squares + b.squares + (gap * gap * a.count * b.count) / count;
  return { count, sum, mean: meanOf(sum, count), squares, min: Math.min(a.min, b.min), max: Math.max(a.max, b.max) };
}

function momentsOf(values: Float64Array, sum: ExactSum): Moments {
  const count = values.length;
  if (count === 0) return noMoments;
  const mean = meanOf(sum, count);
  let { squares, min, max } = noMoments;
  for (let i = 0; i < count; i++) {
    const value = values[i];
    squares += (value - mean) * (value - mean);
    if (value < min) min = value;
    if (value > max) max = value;
  }
  // Comparisons are faster than Math's functions, but tell neither NaN nor the sign of zero.
  if (Number.isNaN(squares) && values.includes(Number.NaN)) [min, max] = [Number.NaN, Number.NaN];
  if (min === 0) min = hasZero(values, -1) ? -0 : 0;
  if (max === 0) max = hasZero(values, 1) ? 0 : -0;
  return { count, sum, mean, squares, min, max };
}

function hasZero(values: Float64Array, sign: 1 | -1): boolean {
  const words = new Int32Array(values.buffer, values.byteOffset, 2 * values.length);
  const high = sign < 0 ? 1 << 31 : 0;
  for (let i = 0; i < words.length; i += 2) if (words[i + 1] === high && words[i] === 0) return true;
  return false;
}

/** The spread is rounded block by block, so blocks must not follow batches, whose size depends on the plan. */
const BLOCK_SIZE = 8192;

export function* moments({ inputs, partition, options }: Operation<{ readonly skipsNaN: boolean }>): Waiting<Moments> {
  let total = noMoments;
  const block = allocate(Float64Array, BLOCK_SIZE);
  let count = 0;
  /** The block's records, once it has had a bigint, since those are rounded in it. */
  let exact: unknown[] | undefined;
  const addBlock = (): void => {
    const values = block.subarray(0, count);
    const sum = exact ? numbersIn(rows(exact), false).sum() : sumOfNumbers(values, count);
    total = mergeMoments(total, momentsOf(values, sum));
    [count, exact] = [0, undefined];
  };
  yield* consume(inputs[0].read(partition), (batch) => {
    const { values, length, records } = numbersIn(batch, options.skipsNaN);
    const floats = values instanceof Float64Array || values instanceof Int32Array ? values : new Float64Array(values);
    for (let from = 0, to = 0; from < length; from = to) {
      to = Math.min(length, from + BLOCK_SIZE - count);
      if (records) exact ??= Array.from(block.subarray(0, count));
      block.set(floats.subarray(from, to), count);
      for (let row = from; exact && row < to; row++) exact.push((records ?? values)[row]);
      count += to - from;
      if (count === BLOCK_SIZE) addBlock();
    }
  });
  addBlock();
  recycle(block);
  return total;
}

/** Each bucket holds its lower edge, and the last its upper edge too. */
export function* histogram(operation: Operation<readonly number[]>): Waiting<Float64Array> {
  const edges = operation.options;
  const counts = new Float64Array(edges.length - 1);
  yield* eachNumbers(operation, ({ length, values }) => {
    for (let i = 0; i < length; i++) {
      const x = values[i];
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
