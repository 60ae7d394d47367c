import { expect, test } from "bun:test";
import * as Effect from "effect/Effect";
import * as TestClock from "effect/TestClock";
import * as TestContext from "effect/TestContext";
import { FailureStreak, Pulse } from "../src/index.ts";

test("a pulse follows the Clock, and wakes end one wait, now or next", async () => {
  const pulse = new Pulse();
  let beats = 0;
  const after = (milliseconds) => Effect.map(TestClock.adjust(milliseconds), () => beats);
  const program = Effect.gen(function* () {
    pulse.wake();
    pulse.wake();
    yield* Effect.fork(Effect.forever(Effect.map(pulse.wait(1000), () => beats++)));
    expect([yield* after(0), yield* after(999), yield* after(1)]).toEqual([1, 1, 2]);
    pulse.wake();
    expect([yield* after(0), yield* after(999)]).toEqual([3, 3]);
  });
  await Effect.runPromise(Effect.provide(program, TestContext.TestContext));
});

test("a streak of failures is fatal only at the limit in every place, with no executor connected", () => {
  const streak = new FailureStreak(2);
  for (const place of ["a", "b", "a"]) streak.add("it crashed", place);
  expect([streak.placesAtLimit(), streak.isFatal(0, 2)]).toEqual([["a"], false]);
  streak.add("it ran out", "b");
  expect([streak.isFatal(1, 2), streak.isFatal(0, 2)]).toEqual([false, true]);
  expect(streak.describe(" everywhere")).toBe("2 executors in a row failed everywhere. The last one: it ran out");
  streak.end("a");
  expect(streak.isFatal(0, 2)).toBe(false);
});
