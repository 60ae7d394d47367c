// The workloads of SparkPeer.scala, written as a user would write them.
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join as joinPath } from "node:path";
import { HashPartitioner, type HibanaContext, type RDD } from "hibana";

export type Workload = (sc: HibanaContext, dir: string) => Promise<string>;

const PARTITIONS = Number(process.env.PEER_PARTITIONS ?? 8);

async function wordcount(sc: HibanaContext, dir: string): Promise<string> {
  const [words, total, top] = await sc
    .textFile(`${dir}/text.txt`, PARTITIONS)
    .flatMap((line) => line.split(" "))
    .map((word) => [word, 1])
    .reduceByKey((a, b) => a + b, PARTITIONS)
    .map(([, n]) => [1, n, n])
    .reduce((a, b) => [a[0] + b[0], a[1] + b[1], Math.max(a[2], b[2])]);
  return `${words} ${total} ${top}`;
}

/** Saves the lines, and gives the size of the output, which it then removes. */
export async function savedBytes(lines: RDD<string>): Promise<string> {
  const folder = mkdtempSync(joinPath(tmpdir(), "sorted-"));
  const out = joinPath(folder, "out");
  await lines.saveAsTextFile(out);
  const parts = readdirSync(out).filter((name) => name.startsWith("part-"));
  const bytes = parts.reduce((sum, name) => sum + statSync(joinPath(out, name)).size, 0);
  rmSync(folder, { recursive: true });
  return String(bytes);
}

function sort(sc: HibanaContext, dir: string): Promise<string> {
  const sorted = sc
    .textFile(`${dir}/records.txt`, PARTITIONS)
    .map((line) => [line.slice(0, 10), line.slice(10)])
    .sortByKey(true, PARTITIONS);
  return savedBytes(sorted.map(([key, rest]) => key + rest));
}

async function join(sc: HibanaContext, dir: string): Promise<string> {
  const fields = (name: string) => sc.textFile(`${dir}/${name}`, PARTITIONS).map((line) => line.split(","));
  const regions = fields("customers.csv").map((f) => [Number(f[0]), f[2]]);
  const orders = fields("orders.csv").map((f) => [Number(f[1]), Number(f[2])]);
  const totals = await orders
    .join(regions, PARTITIONS)
    .map(([, [cents, region]]) => [region, cents])
    .reduceByKey((a, b) => a + b, PARTITIONS)
    .collect();
  const sums = totals.map(([, cents]) => cents);
  return `${totals.length} ${sums.reduce((a, b) => a + b)} ${Math.max(...sums)}`;
}

async function sessions(sc: HibanaContext, dir: string): Promise<string> {
  const count = await sc
    .textFile(`${dir}/events.csv`, PARTITIONS)
    .map((line) => line.split(","))
    .map((f) => [f[0], Number(f[1])])
    .groupByKey(PARTITIONS)
    .map(([, times]) => {
      times.sort((a, b) => a - b);
      let sessions = 1;
      for (let i = 1; i < times.length; i++) if (times[i] - times[i - 1] > 1_800_000) sessions++;
      return sessions;
    })
    .reduce((a, b) => a + b);
  return String(count);
}

async function pagerank(sc: HibanaContext, dir: string): Promise<string> {
  const byPage = new HashPartitioner(PARTITIONS);
  const links = sc
    .textFile(`${dir}/edges.txt`, PARTITIONS)
    .map((line) => line.split(" "))
    .map((f) => [Number(f[0]), Number(f[1])])
    .groupByKey(byPage)
    .cache();
  let ranks = links.mapValues(() => 1);
  for (let round = 0; round < 10; round++) {
    ranks = links
      .join(ranks)
      .flatMap(([, [targets, rank]]) => targets.map((target) => [target, rank / targets.length]))
      .reduceByKey((a, b) => a + b, byPage)
      .mapValues((sum) => 0.15 + 0.85 * sum);
  }
  const top = await ranks.values().max();
  links.unpersist();
  return top.toFixed(3);
}

async function logreg(sc: HibanaContext, dir: string): Promise<string> {
  const points = sc
    .textFile(`${dir}/points.txt`, PARTITIONS)
    .map((line) => {
      const f = line.split(" ").map(Number);
      return [f[0], f.slice(1)];
    })
    .cache();
  const n = await points.count();
  let w = new Array<number>(16).fill(0);
  for (let round = 0; round < 30; round++) {
    const current = w;
    const gradient = await points.aggregate(
      new Array<number>(16).fill(0),
      (sum, [y, x]) => {
        let dot = 0;
        for (let j = 0; j < 16; j++) dot += current[j] * x[j];
        const scale = (1 / (1 + Math.exp(-y * dot)) - 1) * y;
        for (let j = 0; j < 16; j++) sum[j] += scale * x[j];
        return sum;
      },
      (a, b) => a.map((value, j) => value + b[j]),
    );
    w = current.map((value, j) => value - gradient[j] / n);
  }
  points.unpersist();
  return w.reduce((sum, value) => sum + Math.abs(value), 0).toFixed(4);
}

interface LogEntry {
  readonly path: string;
  readonly status: number;
  readonly bytes: number;
  readonly client: { readonly city: string };
}

async function logs(sc: HibanaContext, dir: string): Promise<string> {
  const totals = await sc
    .textFile(`${dir}/logs.jsonl`, PARTITIONS)
    .map((line): LogEntry => JSON.parse(line))
    .filter((entry) => entry.status < 500)
    .map((entry) => [[entry.path, entry.client.city], entry.bytes])
    .reduceByKey((a, b) => a + b, PARTITIONS)
    .collect();
  return `${totals.length} ${totals.reduce((sum, [, bytes]) => sum + bytes, 0)}`;
}

function upTo(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}

async function tasks(sc: HibanaContext): Promise<string> {
  const numbers = sc.parallelize(upTo(10_000), 10_000);
  return String(await numbers.map((x) => x + 1).reduce((a, b) => a + b));
}

function tinyJob(sc: HibanaContext, count: number, value: number): Promise<number> {
  return sc
    .parallelize(upTo(count), 4)
    .map((x) => [x % 10, value])
    .reduceByKey((a, b) => a + b, 4)
    .count();
}

async function jobs(sc: HibanaContext): Promise<string> {
  let total = 0;
  for (let i = 1; i <= 200; i++) total += await tinyJob(sc, 100, i);
  return String(total);
}

async function startup(sc: HibanaContext): Promise<string> {
  return String(await tinyJob(sc, 1000, 1));
}

export const workloads: Readonly<Record<string, Workload>> = {
  wordcount,
  sort,
  join,
  sessions,
  pagerank,
  logreg,
  logs,
  tasks,
  jobs,
  startup,
};
