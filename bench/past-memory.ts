// Sorts, groups and joins 4 GB with executor.memory=512m, against Spark with a heap of 1 GB, and checks the answers.
// Usage: bun bench/past-memory.ts [WORKLOAD...]
import { existsSync } from "node:fs";
import { createContext } from "hibana";
import { seededRandom } from "hibana/task";
import { pastMemoryWorkloads } from "./past-memory-workloads.ts";
import {
  assertSameAnswer,
  COMPARISON_TITLES,
  comparisonCells,
  here,
  hibanaOnBun,
  measure,
  printHeader,
  printRow,
  spark,
} from "./peers.ts";

const LINES_PER_SIDE = 20_000_000;
const FILES_PER_SIDE = 4;
const MAX_MEGABYTES = 1000;
const MIN_RATIO = 2;

const dir = here("../.cache/bench/past-memory");

async function generate(side: string, seed: number): Promise<void> {
  await using sc = await createContext();
  const lines = sc.range(0, FILES_PER_SIDE, 1, FILES_PER_SIDE).flatMap(function* (file) {
    const random = seededRandom(seed, file);
    const letters = (count: number): string => {
      let text = "";
      while (text.length < count) text += String.fromCharCode(97 + Math.floor(random() * 26));
      return text;
    };
    const padding = Array.from({ length: 4096 }, () => letters(45));
    const pad = (): string => padding[Math.floor(random() * padding.length)];
    for (let line = 0; line < LINES_PER_SIDE / FILES_PER_SIDE; line++) yield letters(10) + pad() + pad();
  });
  await lines.saveAsTextFile(`${dir}/${side}`);
}

for (const [seed, side] of ["left", "right"].entries())
  if (!existsSync(`${dir}/${side}/_SUCCESS`)) await generate(side, seed);

const hibana = { ...hibanaOnBun, env: { PEER_CONF: '{"executor.memory":"512m"}' } };
const peer = {
  ...spark,
  env: { PEER_MEMORY: "1g", PEER_SOURCE: here("PastMemoryPeer.scala"), PEER_CLASS: "PastMemoryPeer" },
};

printHeader(COMPARISON_TITLES);
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(pastMemoryWorkloads)) {
  const ours = await measure(hibana, dir, 1, name);
  const theirs = await measure(peer, dir, 1, name);
  assertSameAnswer(name, ours, peer, theirs);
  printRow(comparisonCells(name, ours, theirs));
  if (ours.megabytes >= MAX_MEGABYTES || theirs.seconds / ours.seconds < MIN_RATIO) process.exitCode = 1;
}
