// Times each case that the engine adapts to, against its easy form. Usage: adaptive.ts [--runs N] [--off] [CASE...]
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";
import { createContext, type RDD } from "hibana";

const { values: flags, positionals } = parseArgs({
  options: { runs: { type: "string", default: "5" }, off: { type: "boolean", default: false } },
  allowPositionals: true,
});
await using sc = await createContext({ master: "local[2]", conf: { "optimizer.enabled": !flags.off } });
const dir = mkdtempSync(join(tmpdir(), "hibana-adaptive-"));

/** A few microseconds of arithmetic. */
function costly(seed: number): number {
  let hash = seed;
  for (let round = 0; round < 2000; round++) hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) + round;
  return hash & 0xff;
}

type Job = () => Promise<unknown>;

interface Measurement {
  readonly seconds: number;
  readonly answer: unknown;
}

interface Case {
  readonly target: number;
  readonly hard: Job;
  /** A job with the same answer, or what to compare with. */
  readonly easy: Job | Measurement;
}

/** It collects in order, which rules out a broadcast, so this measures the split. */
function skew(hotIsLeft: boolean): Case {
  const [rows, keys] = [200_000, 50_000];
  const job = (hotShare: number) => async () => {
    const events = sc.range(0, rows, 1, 8).map((n) => [n % 100 < hotShare ? 0 : n % keys, n]);
    const users = sc.range(0, keys, 1, 8).map((key) => [key, key]);
    const joined = hotIsLeft ? events.join(users) : users.join(events);
    return (await joined.map(([, [a, b]]) => costly(a + b)).collect()).length;
  };
  return { target: 1.1, hard: job(95), easy: job(0) };
}

function smallSide(isLeft: boolean): Case {
  const large = () => sc.range(0, 10_000_000, 1, 8).map((n) => [n % 1000, n]);
  const small = () => sc.range(0, 1000, 1, 2).map((key) => [key, key % 7]);
  const total = (joined: RDD<[number, [number, number]]>) => joined.map(([, [a, b]]) => a + b).sum();
  return {
    target: 1.25,
    hard: () => total(isLeft ? small().join(large()) : large().join(small())),
    easy: () => total(large().broadcastJoin(small())),
  };
}

function gzip(): Case {
  const text = Array.from({ length: 600_000 }, (_, n) => `user${(n * 7919) % 300_000},${n % 97}`).join("\n");
  writeFileSync(join(dir, "plain.csv"), text);
  writeFileSync(join(dir, "packed.csv.gz"), gzipSync(text));
  const job = (name: string) => () =>
    sc
      .textFile(join(dir, name))
      .map((line) => line.split(","))
      .map(([user, cents]) => [user, Number(cents)])
      .reduceByKey((a, b) => a + b)
      .map(([, cents]) => costly(cents))
      .sum();
  return { target: 1.3, hard: job("packed.csv.gz"), easy: job("plain.csv") };
}

function distinctKeys(): Case {
  const orders = () =>
    sc
      .range(0, 3_000_000, 1, 8)
      .map((n) => [n % 100 === 0 ? n + 1 : n, { cents: n % 1000, items: 1, shop: `shop ${n % 50}` }]);
  return {
    target: 1.2,
    hard: () =>
      orders()
        .reduceByKey((a, b) => ({ cents: a.cents + b.cents, items: a.items + b.items, shop: a.shop }))
        .count(),
    easy: () => orders().groupByKey().count(),
  };
}

/** The easy form is a microsecond for each block. */
function smallBlocks(): Case {
  const side = 2000;
  const hard = () =>
    sc
      .range(0, 2 * side * side, 1, side)
      .map((n) => [n, 1])
      .partitionBy(side)
      .count();
  return { target: 1, hard, easy: { seconds: side * side * 1e-6, answer: 2 * side * side } };
}

const cases: Readonly<Record<string, () => Case>> = {
  skewLeft: () => skew(true),
  skewRight: () => skew(false),
  smallRight: () => smallSide(false),
  smallLeft: () => smallSide(true),
  gzip,
  distinctKeys,
  smallBlocks,
};

async function measured(job: Job): Promise<Measurement> {
  const start = performance.now();
  const answer = await job();
  return { seconds: (performance.now() - start) / 1000, answer };
}

console.log("| Case | Seconds | Easy form (s) | Ratio | Target |\n|---|---|---|---|---|");
try {
  for (const name of positionals.length > 0 ? positionals : Object.keys(cases)) {
    if (!Object.hasOwn(cases, name)) throw new Error(`The cases are ${Object.keys(cases).join(", ")}.`);
    const { target, hard, easy } = cases[name]();
    let [slow, fast] = [Infinity, Infinity];
    for (let run = 0; run < Number(flags.runs); run++) {
      const first = await measured(hard);
      const second = typeof easy === "function" ? await measured(easy) : easy;
      if (first.answer !== second.answer) throw new Error(`${name} gives ${first.answer}, and not ${second.answer}.`);
      [slow, fast] = [Math.min(slow, first.seconds), Math.min(fast, second.seconds)];
    }
    console.log(`| ${name} | ${slow.toFixed(3)} | ${fast.toFixed(3)} | ${(slow / fast).toFixed(2)} | ${target} |`);
  }
} finally {
  rmSync(dir, { recursive: true });
}
