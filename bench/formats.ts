// Times every reader and writer against Spark's equivalent on two cores, and checks that both get the same answers.
// Usage: bun bench/formats.ts [--no-spark] [FORMAT...]
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createContext } from "hibana";

const ROWS = 2_000_000;
const RUNS = 3;
const SMALL_FILES = 500;
const LISTED_FILES = 10_000;

interface Timing {
  readonly step: string;
  readonly seconds: number;
  readonly answer: number;
}

interface Format {
  readonly write?: (path: string) => PromiseLike<unknown>;
  readonly read: (path: string) => PromiseLike<number>;
}

const dir = mkdtempSync(join(tmpdir(), "hibana-formats-"));
process.on("exit", () => rmSync(dir, { recursive: true }));

function makeFiles(name: string, count: number, content: string): string {
  mkdirSync(join(dir, name));
  for (let index = 0; index < count; index++) writeFileSync(join(dir, name, `${index}.txt`), content);
  return join(dir, name);
}

async function time(step: string, body: (run: number) => PromiseLike<unknown>): Promise<Timing> {
  let [seconds, answer] = [Infinity, 0];
  for (let run = 0; run < RUNS; run++) {
    const start = performance.now();
    answer = Number((await body(run)) ?? 0);
    seconds = Math.min(seconds, (performance.now() - start) / 1000);
  }
  return { step, seconds, answer };
}

const sc = await createContext({ master: "local[2]" });
const cities = ["Lagos", "São Paulo", "Zürich", "Paris, Texas"];
const visits = sc.range(0, ROWS, 1, 8).map((n) => ({
  id: n,
  user: `user${(n * 7919) % 100_000}`,
  city: cities[n % 4],
  bytes: (n * 31) % 9973,
  time: 1.7e12 + n * 37,
}));
const lines = visits.map((visit) => `${visit.id} ${visit.user} ${visit.city} ${visit.bytes} ${visit.time}`);
const small = makeFiles("small", SMALL_FILES, "some text\n".repeat(10_000));
const cityLength = (visit: unknown): number => (visit as { city: string }).city.length;

function textFormat(compression: "gzip" | "zstd" | undefined): Format {
  return {
    write: (path) => lines.saveAsTextFile(path, { compression }),
    read: (path) =>
      sc
        .textFile(path, 8)
        .map((line) => line.length)
        .sum(),
  };
}

const formats: Record<string, Format> = {
  text: textFormat(undefined),
  gzip: textFormat("gzip"),
  zstd: textFormat("zstd"),
  jsonLines: {
    write: (path) => visits.saveAsJsonLines(path),
    read: (path) => sc.jsonLines(path).map(cityLength).sum(),
  },
  csv: { write: (path) => visits.saveAsCsv(path), read: (path) => sc.csv(path).map(cityLength).sum() },
  parquet: { write: (path) => visits.saveAsParquet(path), read: (path) => sc.parquet(path).map(cityLength).sum() },
  object: { write: (path) => visits.saveAsObjectFile(path), read: (path) => sc.objectFile(path).map(cityLength).sum() },
  wholeText: {
    read: () =>
      sc
        .wholeTextFiles(small, 8)
        .map(([, text]) => text.length)
        .sum(),
  },
  binary: {
    read: () =>
      sc
        .binaryFiles(small, 8)
        .map(([, bytes]) => bytes.length)
        .sum(),
  },
};

const named = process.argv.slice(2).filter((word) => word !== "--no-spark");
const chosen = named.length > 0 ? named : [...Object.keys(formats), "listing"];
const ours: Timing[] = [];
for (const name of chosen) {
  if (name === "listing") {
    const many = makeFiles("many", LISTED_FILES, "x\n");
    ours.push(await time(`plan ${LISTED_FILES} files`, () => sc.textFile(many).getNumPartitions()));
    continue;
  }
  if (!(name in formats)) throw new Error(`Unknown format ${name}. Choose from ${Object.keys(formats)} and listing.`);
  const { write, read } = formats[name];
  if (write) ours.push(await time(`write ${name}`, (run) => write(join(dir, `${name}-${run}`))));
  ours.push(await time(`read ${name}`, () => read(join(dir, `${name}-0`))));
}
await sc.stop();

function runSpark(names: readonly string[]): Timing[] {
  const env = { ...process.env, PEER_SOURCE: join(import.meta.dirname, "formats.scala"), PEER_CLASS: "FormatsPeer" };
  const args = [dir, String(ROWS), String(RUNS), ...names];
  const output = execFileSync(join(import.meta.dirname, "spark-peer"), args, { env, encoding: "utf8" });
  return output.split("\n").flatMap((line) => (line.startsWith("{") ? [JSON.parse(line)] : []));
}

const compared = process.argv.includes("--no-spark") ? [] : chosen.filter((name) => name in formats);
const theirs = compared.length > 0 ? runSpark(compared) : [];
console.log("| Step | Hibana (s) | Spark (s) | Times as fast |\n|---|---|---|---|");
for (const { step, seconds, answer } of ours) {
  const spark = theirs.find((timing) => timing.step === step);
  if (spark && spark.answer !== answer)
    throw new Error(`${step}: Spark answered ${spark.answer}, and Hibana ${answer}.`);
  const peer = spark ? `${spark.seconds.toFixed(2)} | ${(spark.seconds / seconds).toFixed(1)}` : " | ";
  console.log(`| ${step} | ${seconds.toFixed(2)} | ${peer} |`);
}
