// The workloads of PastMemoryPeer.scala. The folders `left` and `right` each hold lines of 100 random letters.
import type { HibanaContext, RDD } from "hibana";
import { savedBytes, type Workload } from "./workloads.ts";

const PARTITIONS = 8;

function keyed(sc: HibanaContext, paths: readonly string[], keyLength: number): RDD<[string, string]> {
  return sc.textFile(paths, PARTITIONS).map((line) => [line.slice(0, keyLength), line.slice(keyLength)]);
}

function bigSort(sc: HibanaContext, dir: string): Promise<string> {
  const sorted = keyed(sc, [`${dir}/left`, `${dir}/right`], 10).sortByKey(true, PARTITIONS);
  return savedBytes(sorted.map(([key, rest]) => key + rest));
}

async function bigGroup(sc: HibanaContext, dir: string): Promise<string> {
  const totals = await keyed(sc, [`${dir}/left`, `${dir}/right`], 5)
    .groupByKey(PARTITIONS)
    .map(([, rests]) => [1, rests.length, rests.length])
    .reduce((a, b) => [a[0] + b[0], a[1] + b[1], Math.max(a[2], b[2])]);
  return totals.join(" ");
}

async function bigJoin(sc: HibanaContext, dir: string): Promise<string> {
  const ordered = await keyed(sc, [`${dir}/left`], 6)
    .join(keyed(sc, [`${dir}/right`], 6), PARTITIONS)
    .filter(([, [left, right]]) => left < right)
    .count();
  return String(ordered);
}

async function bigDistinct(sc: HibanaContext, dir: string): Promise<string> {
  return String(
    await keyed(sc, [`${dir}/left`], 10)
      .keys()
      .distinct(1)
      .count(),
  );
}

export const pastMemoryWorkloads: Readonly<Record<string, Workload>> = { bigSort, bigGroup, bigJoin, bigDistinct };
