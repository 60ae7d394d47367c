// Joins of Parquet tables whose keys take every form that the probe tells apart, against plain arrays.
import { expect, test } from "bun:test";
import { join } from "node:path";
import { useFiles } from "../support/files.ts";
import { randomOf } from "./random.ts";

const t = useFiles();
const { below, pick, chance } = randomOf(1);

/** The column's type, the key with some number, and whether there are nulls. */
const KEYS = {
  dense: ["int32", (n) => n - 50, true],
  sparse: ["int32", (n) => n * 4099 - 1000, false],
  bigint: ["int64", (n) => BigInt(n >> 1) + (BigInt(n & 1) << 32n), false],
  text: ["string", (n) => `k${n}`, true],
};

const cases = Object.keys(KEYS).flatMap((name) => [
  [name, 40, "unique"],
  [name, 9000, "unique"],
  [name, 9000, "repeated"],
]);

test.each(cases)("%s keys, among %d, that are %s on the small side", async (name, count, uniqueness) => {
  const [type, keyOf, hasNulls] = KEYS[name];
  const numbers = Array.from({ length: Math.ceil(count / 3) }, (_, i) =>
    uniqueness === "unique" ? i * 3 : below(count),
  );
  const small = numbers.map((n, i) => ({
    key: hasNulls && i === 1 ? null : keyOf(n),
    tier: pick(["a", "é", null]),
    n,
  }));
  const large = Array.from({ length: 6000 }, (_, i) => ({
    key: hasNulls && chance(0.1) ? null : keyOf(below(count)),
    i,
  }));
  const [facts, tiers] = ["facts", "tiers"].map((table) => join(t.folder(), table));
  await t.sc.parallelize(large, 1).saveAsParquet(facts, { schema: { key: type, i: "int32" } });
  await t.sc.parallelize(small, 1).saveAsParquet(tiers, { schema: { key: type, tier: "string", n: "int32" } });
  const [left, right] = [facts, tiers].map((path) => t.sc.parquet(path).keyBy(({ key }) => key));
  const byKey = Map.groupBy(small, ({ key }) => key);
  const line = ([, [fact, match]]) => `${fact.i} ${match?.tier ?? "none"} ${match?.n}`;
  const tierOf = ([, [, match]]) => match?.tier;
  for (const operator of ["broadcastJoin", "leftOuterJoin"]) {
    const absent = operator === "leftOuterJoin" ? [undefined] : [];
    const expected = large.flatMap((fact) => (byKey.get(fact.key) ?? absent).map((match) => [fact.key, [fact, match]]));
    const joined = left[operator](right);
    expect((await joined.map(line).collect()).sort()).toEqual(expected.map(line).sort());
    const counts = Array.from(Map.groupBy(expected, tierOf), ([tier, all]) => [tier, all.length]);
    expect(await joined.map((pair) => [tierOf(pair), 1]).countByKey()).toEqual(new Map(counts));
  }
});
