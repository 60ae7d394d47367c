// Runs random programs with the optimizer on and off, and compares all that they can see.
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import { createContext } from "hibana";
import { Program } from "./programs.ts";
import { randomOf } from "./random.ts";
import { readTable, writeTables } from "./tables.ts";

/** The cases of one seed share their tables. */
export const CASES_PER_SEED = 50;

/** Unlike `toEqual`, it minds the order of fields. */
const shown = (value) =>
  inspect(value, { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: Infinity });

async function outcomeOf(sc, tables, program) {
  const seen = sc.accumulator(0);
  const persisted = [];
  const kept = (rdd) => persisted[persisted.push(rdd.cache()) - 1];
  const outcome = { results: [], error: undefined };
  for (const action of program({ table: (kind) => readTable(sc, tables, kind), seen, kept })) {
    try {
      outcome.results.push(shown([await action(), seen.value]));
    } catch (error) {
      outcome.error = String(error.cause?.message ?? error.message);
      break;
    }
  }
  for (const rdd of persisted) rdd.unpersist();
  return outcome;
}

/** A `===` with another type is refused where it is first met, and so may come before or after another error. */
const isMistake = (error) => error?.includes("never ===");

function agree(on, off, source) {
  // If both sides of a join or cogroup fail, either may do so first.
  if (on.error && off.error && /join|subtract|cogroup/i.test(source)) return shown(on.results) === shown(off.results);
  if (shown(on.results) !== shown(off.results)) return false;
  return on.error === off.error || (on.error && off.error && (isMistake(on.error) || isMistake(off.error)));
}

/** Gives the first difference, if there is one, and counts of what ran. */
export async function checkPlanner({ firstSeed, seeds }) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "hibana-planner-")));
  const context = (enabled) =>
    createContext({
      master: "local[1]",
      conf: {
        "optimizer.enabled": enabled,
        "optimizer.joinFilterSize": 0,
        "optimizer.textScanSize": 0,
        "eventLog.enabled": false,
      },
    });
  const [optimized, plain] = [await context(true), await context(false)];
  const counts = { cases: 0, failing: 0, on: 0, off: 0 };
  const count = (side) => (event) => {
    if (event._tag === "TaskEnded") counts[side] += event.metrics?.inputRecords ?? 0;
  };
  optimized.addListener(count("on"));
  plain.addListener(count("off"));
  try {
    for (let seed = firstSeed; seed < firstSeed + seeds; seed++) {
      const random = randomOf(seed);
      const dir = join(root, String(seed));
      const tables = await writeTables(plain, dir, random);
      const sources = Array.from({ length: CASES_PER_SEED }, () => new Program(random).write());
      writeFileSync(join(dir, "programs.mjs"), `export default [\n${sources.join(",\n")}\n];`);
      for (const [index, program] of (await import(join(dir, "programs.mjs"))).default.entries()) {
        const [on, off] = await Promise.all([optimized, plain].map((sc) => outcomeOf(sc, tables, program)));
        counts.cases++;
        counts.failing += off.error ? 1 : 0;
        if (agree(on, off, sources[index])) continue;
        const sides = `on:  ${shown(on).slice(0, 2000)}\noff: ${shown(off).slice(0, 2000)}`;
        return { ...counts, difference: `Seed ${seed}, case ${index}:\n${sources[index]}\n${sides}` };
      }
      rmSync(dir, { recursive: true });
    }
    return { ...counts, difference: undefined };
  } finally {
    await Promise.all([optimized.stop(), plain.stop()]);
    rmSync(root, { recursive: true });
  }
}
