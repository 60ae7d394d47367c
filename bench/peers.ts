// Runs one workload on one engine, in a process of its own.
import { execFileSync } from "node:child_process";
import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { installNode } from "../test/support/runtimes.ts";

export interface Measurement {
  readonly answer: string;
  /** The best run, or for `startup` the best whole process. */
  readonly seconds: number;
  /** Peak resident size. On a cluster, that of the largest process that the driver waited for. */
  readonly megabytes: number;
}

export interface Peer {
  readonly name: string;
  /** It takes `DATA_DIR RUNS WORKLOAD`, and prints a line of JSON. */
  readonly command: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
}

export const here = (name: string): string => join(import.meta.dirname, name);

export const DATA_WORKLOADS = ["wordcount", "sort", "join", "sessions", "pagerank", "logreg", "logs"];

/** The folder of the workloads' inputs, which are generated on first use. */
export function inputs(scale: string, seed: string): string {
  const dir = here(`../.cache/bench/scale-${scale}-seed-${seed}`);
  if (!existsSync(dir)) {
    console.error(`Generating the inputs in ${dir}`);
    execFileSync(process.execPath, [here("generate.mjs"), `${dir}.partial`, scale, seed]);
    renameSync(`${dir}.partial`, dir);
  }
  return dir;
}

export const hibanaOnBun: Peer = { name: "Hibana", command: [process.execPath, here("hibana-peer.ts")] };

/** Hibana on Node.js, which is installed on first use. */
export function onNode(name: string, script: string): Peer {
  return { name, command: [installNode(), here(script)] };
}

export const spark: Peer = { name: "Spark", command: [here("spark-peer")] };

async function runOnce(peer: Peer, dir: string, runs: number, workload: string): Promise<Measurement> {
  const started = performance.now();
  const env = { ...process.env, ...peer.env };
  const child = Bun.spawn([...peer.command, dir, String(runs), workload], { env, stderr: "inherit" });
  const line = (await child.stdout.text()).split("\n").find((each) => each.startsWith("{"));
  if ((await child.exited) !== 0 || line === undefined) throw new Error(`${peer.name} failed on ${workload}`);
  const { answer, seconds } = JSON.parse(line) as { answer: string; seconds: number[] };
  return {
    answer,
    seconds: workload === "startup" ? (performance.now() - started) / 1000 : Math.min(...seconds),
    megabytes: Math.round((child.resourceUsage()?.maxRSS ?? Number.NaN) / 2 ** 20),
  };
}

export async function measure(peer: Peer, dir: string, runs: number, workload: string): Promise<Measurement> {
  if (workload !== "startup") return runOnce(peer, dir, runs, workload);
  const all: Measurement[] = [];
  for (let run = 0; run < runs; run++) all.push(await runOnce(peer, dir, 1, workload));
  return all.reduce((best, next) => (next.seconds < best.seconds ? next : best));
}

export function assertSameAnswer(workload: string, ours: Measurement, peer: Peer, theirs: Measurement): void {
  if (ours.answer === theirs.answer) return;
  throw new Error(`${workload}: Hibana answered "${ours.answer}", and ${peer.name} "${theirs.answer}"`);
}

/** The better of two runs. */
export async function milliseconds(work: () => unknown): Promise<number> {
  let best = Infinity;
  for (let run = 0; run < 2; run++) {
    const started = performance.now();
    await work();
    best = Math.min(best, performance.now() - started);
  }
  return Number(best.toFixed(best < 10 ? 1 : 0));
}

export function printRow(cells: ReadonlyArray<string | number>): void {
  console.log(`| ${cells.join(" | ")} |`);
}

export function printHeader(titles: readonly string[]): void {
  printRow(titles);
  console.log(`|${"---|".repeat(titles.length)}`);
}

export const COMPARISON_TITLES = ["Workload", "Hibana (s)", "Spark (s)", "Times as fast", "Hibana (MB)", "Spark (MB)"];

export function comparisonCells(workload: string, ours: Measurement, theirs: Measurement): Array<string | number> {
  const ratio = (theirs.seconds / ours.seconds).toFixed(1);
  return [workload, ours.seconds.toFixed(2), theirs.seconds.toFixed(2), ratio, ours.megabytes, theirs.megabytes];
}
