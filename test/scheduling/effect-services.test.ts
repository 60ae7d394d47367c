import { afterEach, expect, spyOn, test } from "bun:test";
import { Effect, Logger, LogLevel, TestContext, TestServices } from "effect";
import { makeContext } from "hibana";
import { withLogger } from "hibana/core";

const fault = new Error("deaf");
const spyOnStderr = () => spyOn(console, "error").mockImplementation(() => {});
afterEach(() => console.error.mockRestore?.());

/** Runs a job whose listener throws once, and gives what was printed. */
async function printedBy(provide) {
  const stderr = spyOnStderr();
  const program = Effect.gen(function* () {
    const sc = yield* makeContext({ master: "local[1]" });
    sc.addListener(({ _tag }) => {
      if (_tag === "JobStarted") throw fault;
    });
    expect(yield* sc.range(3).count()).toBe(3);
  });
  await Effect.runPromise(provide(Effect.scoped(program)));
  return stderr.mock.calls;
}

test("a context's warnings are printed on standard error as Hibana's", async () => {
  expect(await printedBy((program) => program)).toEqual([["hibana:", "a listener threw, and the job goes on:", fault]]);
});

test("a program's own logger gets them instead", async () => {
  const logs = [];
  const logger = Logger.make(({ logLevel, message }) => logs.push([logLevel.label, ...message]));
  expect(await printedBy(Effect.provide(Logger.replace(Logger.defaultLogger, logger)))).toEqual([]);
  expect(logs).toEqual([["ERROR", "a listener threw, and the job goes on:", fault]]);
});

test("a program can silence them", async () => {
  expect(await printedBy(Logger.withMinimumLogLevel(LogLevel.None))).toEqual([]);
});

test("a daemon's lines are dated by the Clock", async () => {
  const stderr = spyOnStderr();
  await Effect.runPromise(Effect.provide(withLogger(Effect.logInfo("Elected.")), TestContext.TestContext));
  expect(stderr.mock.calls).toEqual([["1970-01-01T00:00:00.000Z", "Elected."]]);
});

test("a shuffle runs under a TestClock that nobody moves, and provideLive gives a context the real time", async () => {
  const startOfJob = Effect.fnUntraced(function* (make) {
    const sc = yield* make;
    const times = [];
    sc.addListener(({ _tag, time }) => _tag === "JobStarted" && times.push(time));
    expect(yield* sc.parallelize([1, 2, 1], 3).distinct().count()).toBe(2);
    return times[0];
  }, Effect.scoped);
  const make = makeContext({ master: "local[2]" });
  const program = Effect.all([startOfJob(make), startOfJob(TestServices.provideLive(make))]);
  const [frozen, live] = await Effect.runPromise(Effect.provide(program, TestContext.TestContext));
  expect(frozen).toBe(0);
  expect(live).toBeGreaterThan(Date.UTC(2020));
});
