// Writes a scheduling policy, lets the test kit find its bug, and fixes it: bun examples/custom-policy.ts
import * as fc from "fast-check";
import type { Policy } from "hibana/core";
import { compareFifo } from "hibana/scheduler";
import {
  arbitraries,
  checkPolicy,
  InvariantViolation,
  type JobSpec,
  noStarvation,
  standardInvariants,
} from "hibana/testkit";

/** Small queries should not queue behind big ones, so the stage with the least left to launch goes first. */
const shortestFirst: Policy = {
  compare: (a, b) => a.pending - b.pending || compareFifo(a, b),
};

/** The same, except that stages that have had no core for 200 ms go before the rest, oldest first. */
const shortestFirstWithAging: Policy = {
  compare(a, b, mode, now) {
    const [aIsOverdue, bIsOverdue] = [a, b].map((each) => now - each.waitingSince > 200);
    if (aIsOverdue !== bIsOverdue) return aIsOverdue ? -1 : 1;
    return aIsOverdue ? compareFifo(a, b) : shortestFirst.compare(a, b, mode, now);
  },
};

// The workload to try: jobs of two sizes that keep arriving at a small cluster.
const job: fc.Arbitrary<JobSpec> = fc.record({ at: fc.nat(1000), dataset: fc.nat(1) });
const options = {
  invariants: [...standardInvariants, noStarvation(500)],
  scenarios: arbitraries.scenarios({
    datasets: fc.constant([
      { kind: "source", partitions: 20, taskMs: 50 },
      { kind: "source", partitions: 3, taskMs: 50 },
    ]),
    jobs: fc.array(job, { minLength: 1, maxLength: 12, size: "max" }),
    executors: arbitraries.clusters(2),
    faults: fc.constant([]),
    conf: fc.constant({}),
  }),
};

for (const [name, policy] of Object.entries({ shortestFirst, shortestFirstWithAging })) {
  try {
    await checkPolicy(policy, options);
    console.log(`${name} passes.`);
  } catch (error) {
    if (!(error instanceof InvariantViolation)) throw error;
    console.log(`${name} fails.\n\n${error.message}\n`);
  }
}
