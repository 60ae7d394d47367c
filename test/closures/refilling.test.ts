import { expect, test } from "bun:test";
import { executorLocal } from "hibana";
import { mayRefill, open, ship } from "hibana/closure";
import * as YAML from "yaml";

const refills = (what) => (fn) => mayRefill(open(ship(fn).shipment).value, what);
const scratch = executorLocal(() => [0]);
const total = [0];
const pair = (x) => [x, x];
const put = (list, x) => Object.assign(list, [x]);
const { assign } = Object;

class Point {
  constructor(x) {
    this.x = x;
  }
}

test("only a function with state that outlives a call can refill its results", () => {
  const fresh = [
    JSON.parse,
    (line) => YAML.parse(line),
    (x) => put([], x),
    (x) => [scratch()[0], x],
    (x) => [total[0], x],
  ];
  const refilling = [(x) => put(scratch(), x), (x) => assign(scratch(), [x]), (x) => total.fill(x)];
  expect(fresh.filter(refills("results")).map(String)).toEqual([]);
  expect(refilling.filter((fn) => !refills("results")(fn)).map(String)).toEqual([]);
});

test("a lazy result is trusted if it changes nothing, or yields only what it has just made", () => {
  const fresh = [
    (rows) => rows.map((row) => new Point(pair(row.split(",")))),
    function* (rows) {
      for (const row of rows) yield { row, size: Math.abs(row.length) };
    },
    function* (n) {
      const counts = [];
      for (let i = 0; i < n; i++) {
        counts.push(i);
        yield [i, { twice: counts[i] * 2 }];
      }
    },
  ];
  const refilling = [
    YAML.parse,
    (rows) => {
      const list = [];
      return rows.map((x) => put(list, x));
    },
    (rows) => rows.windows(),
    function* (list) {
      for (list[0] = 0; list[0] < 3; list[0]++) yield [list];
    },
    function* (lists) {
      let item = 0;
      for (item of lists) yield item;
      lists[0].pop();
    },
    function* () {
      const list = [];
      yield { list };
      assign(list, [1]);
    },
    function* () {
      const list = [[]];
      yield* list;
      list[0].length = 1;
    },
  ];
  expect(fresh.filter(refills("items")).map(String)).toEqual([]);
  expect(refilling.filter((fn) => !refills("items")(fn)).map(String)).toEqual([]);
});
