import { afterAll, expect, test } from "bun:test";
import { createContext } from "hibana";
import { onlyBorrows, open, ship } from "hibana/closure";

// A vector that a function only reads is one array, filled again for each record. No function may be able to tell.

const sc = await createContext({ master: "local[2]" });
afterAll(() => sc.stop());

const points = Array.from({ length: 100 }, (_, i) => [i, [i, i + 0.5, -i, 1, 2]]);
const pass = (value) => value;

const readers = [
  ([y, x]) => y * x[0] + Math.abs(x[y % 5]) + x.length,
  (point) => [point[0], point[1][2]],
  ([y]) => y,
  ({ 0: y }) => y.toFixed(),
  (point) => point[0] + point.length,
];

const keepers = [
  (point) => point,
  ([, x]) => x,
  (point) => point[1],
  (point) => point[point.length - 1],
  (point) => ({ ...point }),
  ([, x]) => ({ x }),
  ([, x]) => pass(x),
  ([, x]) => x.reverse(),
  ([y, x]) => (y % 2 ? x : null),
  ([, x, other = x]) => other,
  ([, ...rest]) => rest,
  ({ length, ...rest }) => [length, rest],
  (...all) => all[0],
  ([, x]) => [0].map(() => x),
  ([, x]) => {
    x[x.length] = 1;
    return x.length;
  },
  (point) => {
    const [, x] = point;
    return x;
  },
  function (this: unknown, point) {
    return point;
  },
  function () {
    // biome-ignore lint/complexity/noArguments: a way to keep a record without naming it
    return arguments[0];
  },
];

test("only functions that cannot keep or change a vector borrow it", () => {
  const borrows = (fn) => onlyBorrows(open(ship(fn).shipment).value, ["0", "1"]);
  expect(readers.slice(0, 3).map(borrows)).toEqual([true, true, true]);
  expect(keepers.filter(borrows).map(String)).toEqual([]);
});

test.each([...readers, ...keepers].map((fn, index) => [index, fn]))(
  "function %d sees its own records",
  async (_, fn) => {
    const expected = structuredClone(points).map((point) => fn(point));
    expect(await sc.parallelize(points, 2).map(fn).collect()).toEqual(expected);
  },
);

test("folds, filters and lazy results see their own records", async () => {
  const rdd = sc.parallelize(points, 2);
  const vectors = points.map(([, x]) => x);
  const concat = (a, b) => a.concat(b);
  expect(await rdd.aggregate([], (all, [, x]) => [...all, x], concat)).toEqual(vectors);
  expect(await rdd.aggregate([], (all, [, x]) => [...all, x[1]], concat)).toEqual(vectors.map((x) => x[1]));
  expect(await rdd.filter(([, x]) => x[0] >= 0).collect()).toEqual(points);
  expect(await rdd.mapValues((x) => x[1]).collect()).toEqual(points.map(([y, x]) => [y, x[1]]));
  const swapped = sc.parallelize(
    points.map(([y, x]) => [x, y]),
    2,
  );
  expect(
    await swapped
      .mapValues(() => 0)
      .keys()
      .collect(),
  ).toEqual(vectors);
});

test("a tuple around a borrowed vector is still each record's own, if it or its other items are kept", async () => {
  const nested = points.map(([y, x]) => [{ y }, [[y], x], "label"]);
  const rdd = sc.parallelize(nested, 2);
  for (const fn of [
    ([tag, [, x]]) => [tag, x[1]],
    ([, [own, x]]) => [own, x[1]],
    ([, inner]) => inner,
    (record) => (record[1][1][0] % 2 ? record : record[1]),
  ])
    expect(await rdd.map(fn).collect()).toEqual(nested.map(fn));
});
