import { preview } from "@hibana/records";
import {
  addSums,
  estimateDistinct,
  type Moments,
  mergeMoments,
  noMoments,
  noSum,
  sink,
  sumAsNumber,
  totalOf,
} from "@hibana/task";
import * as Effect from "effect/Effect";
import { checkCount } from "../driver/checks.ts";
import { runJobThen, type Target } from "../driver/jobs.ts";
import { attemptAfter, Misuse, type Work } from "../driver/origin.ts";
import { computedOnce } from "../lineage/computed-once.ts";

export interface Stats {
  readonly count: number;
  readonly sum: number;
  readonly mean: number;
  readonly min: number;
  readonly max: number;
  /** Of the population. */
  readonly variance: number;
  readonly stdev: number;
  readonly sampleVariance: number;
  readonly sampleStdev: number;
}

const ANY_ORDER = { ignores: "order" } as const;

function moments(target: Target, forEdges: boolean): Work<Moments> {
  const job = { ...target, sink: sink("moments", { skipsNaN: forEdges }), isRehearsal: forEdges, ...ANY_ORDER };
  return runJobThen(job, (parts) => parts.reduce(mergeMoments, noMoments));
}

export function stats(target: Target): Work<Stats> {
  return Effect.map(moments(target, false), ({ count, sum, mean, squares, min, max }) => {
    const variance = squares / count;
    const sampleVariance = squares / Math.max(0, count - 1);
    const spread = { variance, stdev: Math.sqrt(variance), sampleVariance, sampleStdev: Math.sqrt(sampleVariance) };
    return { count, sum: sumAsNumber(sum), mean, min, max, ...spread };
  });
}

export function sum(target: Target): Work<number | bigint> {
  return runJobThen({ ...target, ...ANY_ORDER, sink: sink("sum") }, (parts) => totalOf(parts.reduce(addSums, noSum)));
}

function evenEdges(buckets: number, { count, min, max }: Moments): number[] {
  if (count === 0) throw new Misuse("the RDD has no numbers to make buckets from.");
  if (!Number.isFinite(max - min))
    throw new Misuse("even buckets cannot cover an infinite range. Give the edges instead.");
  if (min === max) return [min, max];
  return [...Array.from({ length: buckets }, (_, index) => min + ((max - min) * index) / buckets), max];
}

function checkEdges(edges: readonly number[]): number[] {
  const isValid =
    Array.isArray(edges) &&
    edges.length >= 2 &&
    edges.every((edge, i) => (i === 0 ? typeof edge === "number" : edge > edges[i - 1]));
  if (!isValid)
    throw new Misuse(`expected a number of buckets, or two or more rising edges, but got ${preview(edges)}.`);
  return [...edges];
}

const MAX_BUCKETS = 10_000_000;

export function histogram(given: Target, buckets: number | readonly number[]): Work<[number[], number[]]> {
  if (typeof buckets === "number") checkCount("the number of buckets", buckets, 1, MAX_BUCKETS);
  const target = typeof buckets === "number" ? { ...given, dataset: computedOnce(given.origin, given.dataset) } : given;
  const chosen =
    typeof buckets === "number"
      ? attemptAfter(target.origin, moments(target, true), (range) => evenEdges(buckets, range))
      : Effect.succeed(checkEdges(buckets));
  return Effect.flatMap(chosen, (edges) =>
    runJobThen({ ...target, ...ANY_ORDER, sink: sink("histogram", edges) }, (parts) => [
      edges,
      edges.slice(1).map((_, bucket) => parts.reduce((total, counts) => total + counts[bucket], 0)),
    ]),
  );
}

const MIN_RELATIVE_ERROR = 0.001;

export function countApproxDistinct(target: Target, relativeError: number): Work<number> {
  if (!(relativeError >= MIN_RELATIVE_ERROR)) {
    throw new Misuse(`the relative error must be ${MIN_RELATIVE_ERROR} or more, but is ${preview(relativeError)}.`);
  }
  const bits = Math.max(7, Math.ceil(2 * Math.log2(1.054 / relativeError)));
  return runJobThen({ ...target, ...ANY_ORDER, sink: sink("distinctSketch", bits) }, estimateDistinct);
}
