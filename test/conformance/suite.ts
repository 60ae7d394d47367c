import { deepStrictEqual, ok } from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

export const cases = ["./cases.json", "./edge-cases.json"].flatMap((file) =>
  JSON.parse(readFileSync(new URL(file, import.meta.url), "utf8")),
);

/** Functions are captured when their file loads, so the programs are written into one. */
export async function loadPrograms() {
  const cache = fileURLToPath(new URL("../../.cache/", import.meta.url));
  mkdirSync(cache, { recursive: true });
  const folder = mkdtempSync(join(cache, "conformance-"));
  const source = [
    'import { HashPartitioner, RangePartitioner, StorageLevel, TaskContext } from "hibana";',
    `export default [\n${cases.map(({ program }) => `(sc, dir) => ${program},`).join("\n")}\n];`,
  ];
  writeFileSync(join(folder, "programs.js"), source.join("\n"));
  try {
    return (await import(pathToFileURL(join(folder, "programs.js")).href)).default;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function plain(value) {
  return JSON.parse(JSON.stringify(value ?? null, (_, item) => (item instanceof Map ? [...item] : (item ?? null))));
}

function assertClose(actual, expected) {
  if (!Array.isArray(expected)) {
    ok(Math.abs(actual - expected) <= 1e-9 * Math.max(1, Math.abs(expected)), `${actual} is not ${expected}`);
    return;
  }
  deepStrictEqual(actual.length, expected.length);
  for (const [index, item] of expected.entries()) assertClose(actual[index], item);
}

const sorted = (items) => items.map((item) => JSON.stringify(item)).sort();

/** Throws unless the case's program gives Spark's answer on this context. */
export async function checkCase(sc, program, { files = {}, compare, expected }) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "conformance-")));
  try {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      writeFileSync(join(dir, name), String(text));
    }
    if (compare === "throws") {
      const error = await program(sc, dir).then(
        () => undefined,
        (thrown) => thrown,
      );
      ok(error?._tag, `expected one of Hibana's errors, but got ${error}`);
      return;
    }
    const actual = plain(await program(sc, dir));
    if (compare === "exact") deepStrictEqual(actual, expected);
    else if (compare === "unordered") deepStrictEqual(sorted(actual), sorted(expected));
    else assertClose(actual, expected);
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}
