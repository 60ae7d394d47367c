// The longer check: bun test/planner/run.ts [cases] [first seed]
import "../../packages/closure/src/preload.ts";
import { spawnSync } from "node:child_process";

/** Each process runs this many, since the modules that hold the programs are never freed. */
const CASES_PER_PROCESS = 5000;

const [total = 100_000, firstSeed = 1] = process.argv.slice(2).map(Number);
const { CASES_PER_SEED, checkPlanner } = await import("./property.ts");

if (total <= CASES_PER_PROCESS) {
  const started = performance.now();
  const { difference, cases, failing } = await checkPlanner({ firstSeed, seeds: Math.ceil(total / CASES_PER_SEED) });
  const seconds = ((performance.now() - started) / 1000).toFixed(0);
  console.log(
    difference ?? `From seed ${firstSeed}: ${cases} cases agree, ${failing} of them on an error, in ${seconds} s`,
  );
  process.exitCode = difference ? 1 : 0;
}
for (let done = 0; total > CASES_PER_PROCESS && done < total && !process.exitCode; done += CASES_PER_PROCESS) {
  const args = [Math.min(CASES_PER_PROCESS, total - done), firstSeed + done / CASES_PER_SEED].map(String);
  process.exitCode = spawnSync(process.execPath, [import.meta.filename, ...args], { stdio: "inherit" }).status ?? 1;
}
