import { afterAll, expect, test } from "bun:test";
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import * as Effect from "effect/Effect";
import { createContext } from "hibana";
import { trialPlan } from "../../packages/core/src/planner/index.ts";
import { text } from "../../packages/io/src/formats/text.ts";
import { batchesIn } from "../../packages/io/test/read-bytes.ts";
import { randomOf } from "./random.ts";
import { fileOf, HELPERS, programOf, SEPARATORS } from "./text-programs.ts";

// For a longer run: FUZZ_CASES=20000 FUZZ_SEED=7 bun test --timeout 9999999 ./test/planner/text.test.ts
const CASES = Number(process.env.FUZZ_CASES ?? 150);
const FIRST_SEED = Number(process.env.FUZZ_SEED ?? 1);
const CASES_PER_FILE = 15;

const root = realpathSync(mkdtempSync(join(tmpdir(), "hibana-text-")));
const context = (enabled, setup = []) =>
  createContext({
    master: "local[1]",
    setup,
    conf: { "optimizer.enabled": enabled, "optimizer.textScanSize": 0, "eventLog.enabled": false },
  });
const [optimized, plain] = [await context(true), await context(false)];
afterAll(async () => {
  await Promise.all([optimized.stop(), plain.stop()]);
  rmSync(root, { recursive: true });
});

function written(name, text) {
  writeFileSync(join(root, name), text);
  return join(root, name);
}

async function outcomeOf(sc, path, program) {
  const seen = sc.accumulator(0);
  const outcome = [];
  for (const action of program({ lines: sc.textFile(path, 1), seen }).actions) {
    try {
      outcome.push(await action(), seen.value);
    } catch (error) {
      return [...outcome, `fails: ${error.cause?.message ?? error.message}`];
    }
  }
  return outcome;
}

/** Unlike `toEqual`, it minds the order of fields. */
const exactly = (value) =>
  JSON.stringify(value, function (name) {
    const part = this[name];
    const isOdd =
      part === undefined ||
      part instanceof Date ||
      (typeof part === "number" && !(Math.abs(1 / part) < Infinity && Number.isFinite(part)));
    return isOdd ? inspect(part) : part;
  });

test("random programs on lines of text see no difference between the optimizer on and off", async () => {
  let [failing, planned] = [0, 0];
  for (let seed = FIRST_SEED; seed < FIRST_SEED + CASES / CASES_PER_FILE; seed++) {
    const random = randomOf(seed);
    const kind = { separator: random.pick(SEPARATORS), isJson: seed % 5 === 0 };
    const path = written(`${seed}.txt`, fileOf(random, kind));
    const sources = Array.from({ length: CASES_PER_FILE }, () => programOf(random, kind));
    const programs = await import(written(`${seed}.mjs`, `${HELPERS}export default [\n${sources.join(",\n")}\n];`));
    for (const [index, program] of programs.default.entries()) {
      const [on, off] = (await Promise.all([optimized, plain].map((sc) => outcomeOf(sc, path, program)))).map(exactly);
      let same = 0;
      while (on !== off && on[same] === off[same]) same++;
      const around = (text) => ({
        seed,
        source: sources[index],
        text: text.slice(Math.max(0, same - 100), same + 100),
      });
      expect(around(on)).toEqual(around(off));
      failing += Number(off.includes('"fails: '));
      const explained = { lines: optimized.textFile(path, 1), seen: optimized.accumulator(0) };
      planned += Number((await program(explained).rdd.explain()).includes("on the lines' bytes"));
    }
    rmSync(path);
  }
  expect(failing).toBeLessThan(CASES / 3);
  expect(planned).toBeGreaterThan(CASES / 2);
}, 9_999_999);

/** How many of a program's steps the reader runs on each block. */
async function stepsDone(rdd, bytes, options = {}) {
  await rdd.explain();
  const textSteps = [];
  const planned = Effect.runSync(trialPlan({ dataset: rdd.dataset, origin: rdd.dataset }));
  for (const { compute } of planned.lineage) if (compute.onText) textSteps.unshift(compute.onText);
  return Array.from(batchesIn(text, bytes, { textSteps, ...options }), (batch) => batch.stepsDone);
}

const cellsOf = (line) => line.split(",");
const total = ([, , count, price]) => Number(count) * parseFloat(price);
function eventOrNull(line) {
  try {
    return JSON.parse(line);
  } catch {
    return null;
  }
}
const CSV = "7,São Paulo,3,2.50\r\n8,Lima,4,1e1\r\n";
const WORDS = "The quick  brown fox\n";
const JSON_LINES = '{"n":1,"user":{"city":"Oslo","id":4},"tags":["a"]}\n';

test.each([
  [CSV, (lines) => lines.map(cellsOf).map((f) => [f[1], +f[2]]), 2],
  [
    CSV,
    (lines) =>
      lines
        .map((line) => line.split(","))
        .filter((f) => f.length === 4 && f[1] !== "Lima")
        .map(total),
    3,
  ],
  [
    CSV,
    (lines) =>
      lines.map((line) => {
        const [id, city] = cellsOf(line);
        return { id: parseInt(id, 10), city: city.trim() };
      }),
    1,
  ],
  [CSV, (lines) => lines.filter((line) => !line.startsWith("id,")).keyBy((line) => cellsOf(line).at(-1)), 2],
  [
    CSV,
    (lines) =>
      lines.map((line) => {
        const f = cellsOf(line).map(Number);
        return [f[0], f.slice(2)];
      }),
    1,
  ],
  [CSV, (lines) => lines.map(cellsOf).map((f) => [f[0], new URL(f[1], "file:///").href]), 1],
  [WORDS, (lines) => lines.flatMap((line) => line.toLowerCase().split(/\s+/)).map((word) => [word, 1]), 2],
  [
    WORDS,
    (lines) =>
      lines.flatMap((line) =>
        line
          .split(" ")
          .filter(Boolean)
          .map((word) => [word, word.length]),
      ),
    1,
  ],
  [WORDS, (lines) => lines.map((line) => [line.slice(0, 3), line.substring(4)]), 1],
  [JSON_LINES, (lines) => lines.map(JSON.parse).map((event) => event.user.city), 1],
  [
    JSON_LINES,
    (lines) =>
      lines
        .map(eventOrNull)
        .filter((event) => event?.n > 0)
        .map(({ user }) => user.id),
    1,
  ],
  [
    JSON_LINES,
    (lines) =>
      lines.map((line) => {
        const { n, user } = JSON.parse(line);
        return [user.city, n + 1];
      }),
    1,
  ],
])("the reader itself runs the first steps of common programs: %#", async (sample, program, steps) => {
  const bytes = Buffer.from(sample.repeat(400_000 / sample.length));
  const rdd = program(optimized.textFile(written("sample.txt", bytes), 1));
  expect((await stepsDone(rdd, bytes)).at(-1)).toBe(steps);
});

test("JSON.parse stays on the scanner, however large the block that it was learnt from", async () => {
  const bytes = Buffer.from(JSON_LINES.repeat(40_000));
  const rdd = optimized
    .textFile(written("sample.txt", JSON_LINES), 1)
    .map((line) => JSON.parse(line))
    .map(({ n }) => n);
  const done = await stepsDone(rdd, bytes, { chunkBytes: 400_000 });
  expect(done.slice(1)).toEqual([1, 1, 1, 1, 1]);
});

test.each([
  [
    "const { split } = String.prototype; String.prototype.split = function (...args) { return split.apply(this == 'a,1' ? 'x,5' : this, args); };",
    (line) => Number(line.split(",")[1]),
    5,
  ],
  [
    "const { parse } = JSON; JSON.parse = (text, ...rest) => (text === 'a,1' ? { n: 6 } : parse(text, ...rest));",
    (line) => JSON.parse(line).n,
    6,
  ],
  ["globalThis.parseFloat = Math.max.bind(null, 7);", (line) => parseFloat(line.split(",")[1]), 7],
])("a function that a thread has replaced is still called: %s", async (patch, read, expected) => {
  const inThreads = `import { isMainThread } from "node:worker_threads";\nif (!isMainThread) { ${patch} }`;
  await using sc = await context(true, [written(`patch-${expected}.mjs`, inThreads)]);
  expect(await sc.textFile(written("one.txt", "a,1\n"), 1).map(read).collect()).toEqual([expected]);
});
