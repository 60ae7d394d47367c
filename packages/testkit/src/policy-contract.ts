import type { Contender, Policy } from "@hibana/core";
import * as fc from "fast-check";
import { type CheckOptions, checkScheduler } from "./check.ts";

const NOW = 1_000_000;
const CONTENDERS = 10;

/** Each field's least value, and the steps by which contenders differ in it, since a threshold may lie at any scale. */
const FIELDS = {
  weight: [1, [1, 3]],
  minShare: [0, [1, 4]],
  running: [0, [1, 4, 30]],
  pending: [1, [1, 4, 30, 250, 2000]],
  jobId: [0, [1, 4]],
  stageId: [0, [1, 4]],
  waitingSince: [0, [1, 10, 100, 1000, 10_000, 100_000]],
} as const;

/** All contenders agree in about half of the fields, so that a comparison reaches the later ones. */
function valuesOf(least: number, steps: readonly number[]): fc.Arbitrary<number[]> {
  const counts = fc.array(fc.nat(9), { minLength: CONTENDERS, maxLength: CONTENDERS });
  return fc
    .tuple(fc.boolean(), fc.constantFrom(...steps), counts)
    .map(([varies, step, all]) => all.map((count) => least + step * (varies ? count : all[0])));
}

const contenders: fc.Arbitrary<Contender[]> = fc
  .tuple(
    fc.constantFrom("pool", "stage"),
    valuesOf(0, [1]),
    ...Object.values(FIELDS).map(([least, steps]) => valuesOf(least, steps)),
  )
  .map(([kind, names, ...fields]) =>
    names.map((name, i) => {
      const numbers = Object.fromEntries(Object.keys(FIELDS).map((field, at) => [field, fields[at][i]]));
      return { kind, name: "abcdefghij"[name], ...(numbers as Record<keyof typeof FIELDS, number>) };
    }),
  );

function checkOrdering(policy: Policy, seed: number): Promise<void> {
  const ordersConsistently = fc.property(contenders, fc.constantFrom("FIFO", "FAIR"), (all, mode) => {
    const order = all.map((a) => all.map((b) => Math.sign(policy.compare(a, b, mode, NOW))));
    const refuse = (rule: string, ...culprits: number[]): never => {
      throw new Error(`${rule}, but is not for ${culprits.map((i) => JSON.stringify(all[i])).join(" and ")}.`);
    };
    for (const a of all.keys()) {
      for (const b of all.keys()) {
        if (order[a][b] + order[b][a] !== 0) refuse("compare(a, b) must be opposite to compare(b, a)", a, b);
      }
    }
    for (const a of all.keys()) {
      for (const b of all.keys()) {
        const c = order[a][b] > 0 ? -1 : all.findIndex((_, c) => order[b][c] <= 0 && order[a][c] > 0);
        if (c >= 0) refuse("compare must be transitive, ties included", a, b, c);
      }
    }
  });
  return fc.assert(ordersConsistently, { seed, numRuns: 1000 });
}

/** The contract of a scheduling policy: it is a consistent ordering, and the invariants hold under it. */
export async function checkPolicy(policy: Policy, options: Omit<CheckOptions, "policy"> = {}): Promise<void> {
  await checkOrdering(policy, options.seed ?? 0);
  await checkScheduler({ ...options, policy });
}
