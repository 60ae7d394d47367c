import { expect, test } from "bun:test";
import { randomUUID } from "node:crypto";
import { ship } from "@hibana/closure";

const rates = new Map([["a", 2]]);
const rate = (name) => rates.get(name);
const draw = () => Math.random();

test.each([
  (line) => line.split(" ").map(Number),
  (line) => [JSON.parse(line).id, Math.max(1, rate(line))],
  (text) => new Date(text).getTime(),
  (times) => times.sort((a, b) => a - b),
])("%s is proven to repeat itself", (fn) => expect(ship(fn).isSteady).toBe(true));

test.each([
  () => Math.random(),
  (name) => Math[name](),
  () => [draw][0](),
  (list) => list.map(draw),
  () => Date.now(),
  () => new Date(),
  (none) => new Date(...none),
  () => Date(0),
  () => performance.now(),
  () => globalThis.Math.random(),
  () => randomUUID(),
  (time) => time.fromNow(),
  () => process.env.UNSET_SETTING,
  Math.random,
])("%s is not", (fn) => expect(ship(fn).isSteady).toBe(false));
