// Runs the workloads on Hibana and on Spark in turn, checks that the answers are equal, and prints a table.
// Usage: bun bench/compare.ts [--scale 1] [--seed 1] [--runs 3] [--data DIR] [--cluster] [--deno] [--node] [--duckdb] [WORKLOAD...]
import { parseArgs } from "node:util";
import {
  assertSameAnswer,
  COMPARISON_TITLES,
  comparisonCells,
  DATA_WORKLOADS,
  here,
  hibanaOnBun,
  inputs,
  measure,
  onNode,
  type Peer,
  printHeader,
  printRow,
  spark,
} from "./peers.ts";

const SQL_WORKLOADS = ["wordcount", "sort", "join", "sessions", "logs"];

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    scale: { type: "string", default: "1" },
    seed: { type: "string", default: "1" },
    runs: { type: "string", default: "3" },
    data: { type: "string" },
    cluster: { type: "boolean" },
    deno: { type: "boolean" },
    node: { type: "boolean" },
    duckdb: { type: "boolean" },
  },
});
const names = positionals.length > 0 ? positionals : [...DATA_WORKLOADS, "tasks", "jobs", "startup"];
const runs = Number(options.runs);

const dir = options.data ?? inputs(options.scale, options.seed);

// Both engines read this setting: two threads, or two worker processes of one core each.
process.env.PEER_MASTER ??= options.cluster ? "local-cluster[2,1,4096]" : "local[2]";

const deno: Peer = {
  name: "Hibana on Deno",
  command: [here("../node_modules/.bin/deno"), "run", "-A", here("hibana-peer.ts")],
};
const duckdb: Peer = { name: "DuckDB", command: [process.execPath, here("duckdb-peer.ts")] };
const node = options.node ? [onNode("Hibana on Node.js", "hibana-peer.ts")] : [];
const others = [...(options.deno ? [deno] : []), ...node, ...(options.duckdb ? [duckdb] : [])];

const ratios: number[] = [];
const againstBun = new Map(others.filter((peer) => peer !== duckdb).map((peer): [Peer, number[]] => [peer, []]));
printHeader([...COMPARISON_TITLES, ...others.map((peer) => `${peer.name} (s)`)]);
for (const name of names) {
  const ours = await measure(hibanaOnBun, dir, runs, name);
  const theirs = await measure(spark, dir, runs, name);
  assertSameAnswer(name, ours, spark, theirs);
  const cells = comparisonCells(name, ours, theirs);
  for (const peer of others) {
    const other = peer === duckdb && !SQL_WORKLOADS.includes(name) ? undefined : await measure(peer, dir, runs, name);
    if (other) assertSameAnswer(name, ours, peer, other);
    if (other && DATA_WORKLOADS.includes(name)) againstBun.get(peer)?.push(other.seconds / ours.seconds);
    cells.push(other?.seconds.toFixed(2) ?? "");
  }
  printRow(cells);
  if (DATA_WORKLOADS.includes(name)) ratios.push(theirs.seconds / ours.seconds);
}
if (ratios.length > 1) {
  const mean = (all: number[]): string =>
    (all.reduce((product, each) => product * each) ** (1 / all.length)).toFixed(2);
  console.log(
    `\nAll answers are equal. Geometric mean of the ${ratios.length} data workloads: ${mean(ratios)} times as fast.`,
  );
  for (const [{ name }, all] of againstBun) console.log(`${name} takes ${mean(all)} times as long as on Bun.`);
}
