// Checks the scheduler's invariants under many fault schedules: bun scripts/simulate.ts [schedules] [first seed]
import { arbitraries, checkScheduler } from "@hibana/testkit";

const RUNS_FOR_EACH_SEED = 5000;

const [total = 1_000_000, firstSeed = 1] = process.argv.slice(2).map(Number);
if (!(total > 0 && Number.isInteger(firstSeed))) throw new Error("Usage: simulate.ts [schedules] [first seed]");

const scenarios = arbitraries.scenarios({ faults: arbitraries.faultSchedules().filter((faults) => faults.length > 0) });
const start = performance.now();
for (let done = 0, seed = firstSeed; done < total; seed++) {
  const runs = Math.min(RUNS_FOR_EACH_SEED, total - done);
  await checkScheduler({ scenarios, runs, seed });
  done += runs;
  console.log(
    `seed ${seed}: ${done} of ${total} fault schedules passed, in ${((performance.now() - start) / 1000).toFixed(0)} s`,
  );
}
