import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { PermitPool } from "../src/shared/permit-pool.ts";

const move = fc.tuple(
  fc.constantFrom("ask", "giveBack", "endTask"),
  fc.nat(3),
  fc.integer({ min: 1, max: 9 }),
  fc.nat(30),
);
const limits = fc.record({
  concurrency: fc.integer({ min: 1, max: 8 }),
  ratePerSecond: fc.constantFrom(10, 100, 1000, Infinity),
});

test("permits never pass either limit, and every request is answered in the end", async () => {
  const property = fc.property(limits, fc.array(move, { maxLength: 80, size: "max" }), (limit, moves) => {
    const pool = new PermitPool(limit);
    const held = [0, 0, 0, 0];
    const starts = [];
    let [now, unanswered] = [0, 0];
    const settle = () => {
      for (const { ticket, count } of pool.grant(now)) {
        held[ticket] += count;
        unanswered--;
        starts.push(...Array(count).fill(now));
      }
      expect(held.reduce((a, b) => a + b)).toBeLessThanOrEqual(limit.concurrency);
    };
    const apply = ([kind, task, count, pause]) => {
      now += pause;
      const answers = pool[kind](task, count, task);
      unanswered += kind === "ask" ? 1 : -(answers?.length ?? 0);
      if (kind !== "ask") held[task] = kind === "endTask" ? 0 : Math.max(0, held[task] - count);
      settle();
    };
    moves.forEach(apply);
    for (const _ of moves) for (const task of held.keys()) apply(["giveBack", task, Infinity, 100]);
    expect(unanswered).toBe(0);
    // A late timer may be made up for by a few milliseconds.
    const ahead = starts.map((time, index) => (index * 1000) / limit.ratePerSecond - time);
    expect(ahead.every((lead, index) => lead - Math.min(...ahead.slice(0, index + 1)) <= 4)).toBe(true);
  });
  await fc.assert(property, { seed: 1 });
});
