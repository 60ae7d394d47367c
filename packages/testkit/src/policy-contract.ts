import type { Contender, Policy } from "@hibana/core";
import * as fc from "fast-check";
import { type CheckOptions, checkScheduler } from "./check.ts";

const NOW = 10_000;

const contender: fc.Arbitrary<Contender> = fc.record({
  kind: fc.constant("pool"),
  name: fc.constantFrom("a", "b", "c"),
  weight: fc.integer({ min: 1, max: 4 }),
  minShare: fc.nat(4),
  running: fc.nat(6),
  pending: fc.integer({ min: 1, max: 50 }),
  jobId: fc.nat(4),
  stageId: fc.nat(4),
  waitingSince: fc.nat(NOW),
});

function checkOrdering(policy: Policy, seed: number): Promise<void> {
  const kinds = fc.constantFrom("pool", "stage");
  const ordersConsistently = fc.property(
    fc.tuple(contender, contender, contender),
    kinds,
    fc.constantFrom("FIFO", "FAIR"),
    (members, kind, mode) => {
      const [a, b, c] = members.map((member) => ({ ...member, kind }));
      const order = (x: Contender, y: Contender): number => Math.sign(policy.compare(x, y, mode, NOW));
      if (order(a, b) + order(b, a) !== 0) throw new Error("compare(a, b) and compare(b, a) must be opposite numbers.");
      if (order(a, b) < 0 && order(b, c) < 0 && order(a, c) >= 0) throw new Error("compare must be transitive.");
    },
  );
  return fc.assert(ordersConsistently, { seed, numRuns: 500 });
}

/** The contract of a scheduling policy: it is a consistent ordering, and the invariants hold under it. */
export async function checkPolicy(policy: Policy, options: Omit<CheckOptions, "policy"> = {}): Promise<void> {
  await checkOrdering(policy, options.seed ?? 0);
  await checkScheduler({ ...options, policy });
}
