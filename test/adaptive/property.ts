// Runs random programs with adaptation on and off, and compares all that they can see.
// As a script: bun test/adaptive/property.ts [programs] [seed]
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import { createContext, TaskContext } from "hibana";
import { randomOf } from "../planner/random.ts";
import { programOf } from "./programs.ts";

export const ADAPTATIONS = [
  "is broadcast",
  "are split",
  "spread over",
  "merges the small",
  "cannot match",
  "stops combining",
];

async function outcomeOf(sc, dir, program) {
  const seen = sc.accumulator(0);
  const persisted = [];
  const kept = (rdd) => persisted[persisted.push(rdd.cache()) - 1];
  const packed = () => sc.textFile(join(dir, "numbers.gz"));
  const folder = () => join(mkdtempSync(join(dir, "save-")), "out");
  const partsOf = ({ files }) => files.map((file) => [basename(file), readFileSync(file, "utf8")]);
  const results = [];
  for (const action of program({ sc, packed, seen, kept, folder, partsOf, TaskContext })) {
    const result = await action().catch((error) => {
      if (error.message.includes("is empty")) return "empty";
      throw error;
    });
    results.push([result instanceof Map ? [...result] : result, seen.value]);
  }
  for (const rdd of persisted) rdd.unpersist();
  return JSON.stringify(results);
}

/** Gives the first difference, if there is one, and how many stages had each adaptation. */
export async function checkAdaptation({ seed, programs }) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "hibana-adaptive-")));
  const conf = {
    "optimizer.adaptSize": "4k",
    "optimizer.joinFilterSize": "4k",
    "optimizer.broadcastSize": "5k",
    "eventLog.enabled": false,
  };
  const [on, off] = [
    await createContext({ master: "local[2]", conf }),
    await createContext({ master: "local[2]", conf: { ...conf, "optimizer.enabled": false } }),
  ];
  const counts = { on: new Map(), off: new Map() };
  const listener = (seen) => (event) => {
    const notes = event._tag === "StageSubmitted" ? event.stage.rdds.flatMap(({ notes = [] }) => notes).join() : "";
    for (const kind of ADAPTATIONS) if (notes.includes(kind)) seen.set(kind, (seen.get(kind) ?? 0) + 1);
  };
  on.addListener(listener(counts.on));
  off.addListener(listener(counts.off));
  try {
    const random = randomOf(seed);
    writeFileSync(join(dir, "numbers.gz"), gzipSync(Array.from({ length: 4000 }, () => random.below(1e6)).join("\n")));
    const sources = Array.from({ length: programs }, (_, index) => programOf(random, index % 30 === 29));
    for (const [index, source] of sources.entries()) {
      const path = join(dir, `program-${index}.mjs`);
      writeFileSync(path, `export default ${source};`);
      const program = (await import(path)).default;
      const [adapted, plain] = await Promise.all([on, off].map((sc) => outcomeOf(sc, dir, program)));
      if (adapted === plain) continue;
      const from = Math.max(0, [...adapted].findIndex((letter, at) => letter !== plain[at]) - 60);
      const sides = `on:  ${adapted.slice(from, from + 400)}\noff: ${plain.slice(from, from + 400)}`;
      return { counts, difference: `Seed ${seed}, program ${index}:\n${source}\n${sides}` };
    }
    return { counts, difference: undefined };
  } finally {
    await Promise.all([on.stop(), off.stop()]);
    rmSync(dir, { recursive: true });
  }
}

if (import.meta.main) {
  const [programs = 5000, seed = 2] = process.argv.slice(2).map(Number);
  const { counts, difference } = await checkAdaptation({ seed, programs });
  console.log(difference ?? `${programs} programs agree.`, counts.on);
  process.exitCode = difference ? 1 : 0;
}
