import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";

export const equal = assert.deepStrictEqual;

export function refuses(action, message) {
  return assert.rejects(Promise.resolve(action), message);
}

/** The records after a shuffle, a cache and a copy, in their order. */
export function travelled(rdd) {
  return rdd
    .zipWithIndex()
    .map(([record, index]) => [index, record])
    .reduceByKey((a) => a)
    .cache()
    .sortByKey()
    .values();
}

export async function throughFile(sc, rdd) {
  const dir = mkdtempSync(`${tmpdir()}/hibana-values-`);
  try {
    await rdd.saveAsObjectFile(`${dir}/out`);
    return await sc.objectFile(`${dir}/out`).collect();
  } finally {
    rmSync(dir, { recursive: true });
  }
}
