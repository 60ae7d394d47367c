import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import type { FolderOptions, HibanaContext, RDD } from "@hibana/core";
import type { Contract } from "./storage/faults.ts";

/** What every format that reads and writes must do, checked with real tasks. It must keep `records` exactly. */
export function formatContract(sc: HibanaContext, name: keyof HibanaFormats, records: readonly unknown[]): Contract {
  const all = sc.parallelize(records, 3);
  const saving = (saved: RDD<unknown>, options: FolderOptions, check: (dir: string) => Promise<void>) => async () => {
    const dir = mkdtempSync(`${tmpdir()}/format-contract-`);
    const done = saved.saveAs(name, dir, options).then(() => check(dir));
    await done.finally(() => rmSync(dir, { recursive: true }));
  };
  const readsAnyCut = async (dir: string): Promise<void> => {
    for (const minPartitions of [1, 7, 100])
      assert.deepEqual(await sc.read(name, dir, { minPartitions }).collect(), records);
  };
  return {
    "gives back the records in order, wherever the files are cut": saving(all, {}, readsAnyCut),
    "does so from gzip": saving(all, { compression: "gzip" }, readsAnyCut),
    "does so from zstd": saving(all, { compression: "zstd" }, readsAnyCut),
    "saves an empty dataset, and appends to it twice": saving(sc.parallelize([], 2), {}, async (dir) => {
      assert.equal(await sc.read(name, dir).count(), 0);
      for (const _ of [1, 2]) await all.saveAs(name, dir, { mode: "append" });
      assert.equal(await sc.read(name, dir).count(), 2 * records.length);
    }),
    "applies a schema, unless it refuses the option": saving(all, {}, async (dir) => {
      const schema = { "~standard": { version: 1, vendor: "hibana", validate: () => ({ value: "checked" }) } } as const;
      const first = sc.read(name, dir, { schema }).first();
      assert.match(await first.then(String, String), /^checked$|There is no option "schema"/);
    }),
  };
}
