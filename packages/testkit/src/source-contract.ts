import assert from "node:assert/strict";
import type { HibanaContext, RDD, Source } from "@hibana/core";
import type { Contract } from "./storage/faults.ts";

/** What every source must do, checked with real tasks. `expected` is all of its records, in order. */
export function sourceContract<Partition, T>(
  sc: HibanaContext,
  source: Source<Partition, T>,
  expected: readonly T[],
): Contract {
  const dataset = (): RDD<T> => sc.source(source as Source<Partition, never>);
  return {
    "gives every record once, in order": async () => assert.deepEqual(await dataset().collect(), expected),
    "gives a partition the same records each time, whatever else has been computed": async () => {
      const rdd = dataset();
      const partitions = await rdd.glom().collect();
      for (const index of [...partitions.keys()].reverse()) {
        assert.deepEqual(await sc.runJob(rdd.glom(), (only) => [...only][0], [index]), [partitions[index]]);
      }
    },
    "can be read in part, and then in full": async () => {
      const rdd = dataset();
      assert.deepEqual([await rdd.take(1), await rdd.collect()], [expected.slice(0, 1), expected]);
    },
    "can be read by two jobs at once": async () => {
      const rdd = dataset();
      assert.deepEqual(await Promise.all([rdd.collect(), rdd.collect()]), [expected, expected]);
    },
  };
}
