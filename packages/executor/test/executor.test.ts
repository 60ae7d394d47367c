import { expect, test } from "bun:test";
import { Forget } from "@hibana/core";
import { FetchFailure } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as Scope from "effect/Scope";
import * as fc from "fast-check";
import { startLocal } from "./fixtures/harness.ts";

const ask = (name, value = 0) => `host.call(endpoint("${name}"), ${JSON.stringify(value)})`;

/** A handler that tells the test when a task reaches it, and holds the task until it is opened. */
function gate() {
  const reached = Promise.withResolvers();
  const opened = Promise.withResolvers();
  const handler = () =>
    Effect.promise(() => {
      reached.resolve();
      return opened.promise;
    });
  return { handler, reached: reached.promise, open: opened.resolve };
}

test("runs every task once, and reports them in batches", async () => {
  await using local = await startLocal();
  const results = await Promise.all(
    local.launch(Array(5000).fill("state.n = (state.n ?? 0) + 1; return [host.slot, state.n]")),
  );
  expect(new Set(results.map(String)).size).toBe(5000);
  const ranOn = (slot) => Math.max(0, ...results.filter(([on]) => on === slot).map(([, n]) => n));
  expect(ranOn(0) + ranOn(1)).toBe(5000);
  expect(local.batches.length).toBeLessThan(2500);
});

test("a slow task holds up neither earlier reports nor the tasks queued behind it", async () => {
  const slow = gate();
  await using local = await startLocal({ handlers: { slow: slow.handler } });
  const tasks = local.launch(
    Array.from({ length: 40 }, (_, i) => (i === 6 ? `${ask("slow")}; return 6` : `return ${i}`)),
  );
  expect(await Promise.all(tasks.toSpliced(6, 1))).toHaveLength(39);
  slow.open();
  expect(await tasks[6]).toBe(6);
});

test("a report is not held behind a task that never yields", async () => {
  await using local = await startLocal({ cores: 1 });
  const [quick, endless] = local.launch(["return 1", "while (true);"]);
  expect(await quick).toBe(1);
  local.kill(endless);
  expect(await endless).toEqual({ _tag: "Killed" });
});

test("starts threads as tasks need them, and runs no more than its cores at a time", async () => {
  let running = 0;
  let most = 0;
  const full = Promise.withResolvers();
  const hold = () =>
    Effect.promise(async () => {
      most = Math.max(most, ++running);
      if (running === 6) full.resolve();
      await full.promise;
      running--;
    });
  await using local = await startLocal({ cores: 6, handlers: { hold } });
  const slots = await Promise.all(local.launch(Array(30).fill(`${ask("hold")}; return host.slot`)));
  expect(most).toBe(6);
  expect([...new Set(slots)].sort()).toEqual([0, 1, 2, 3, 4, 5]);
});

test("a task that heeds its flag or its signal keeps its thread", async () => {
  for (const wait of [
    "while (!host.isCancelled());",
    "await new Promise((r) => aborted.addEventListener('abort', r))",
  ]) {
    const started = gate();
    started.open();
    await using local = await startLocal({ cores: 1, handlers: { started: started.handler } });
    const task = local.task(`state.kept = true; const aborted = signal(); ${ask("started")}; ${wait}`);
    await started.reached;
    local.kill(task);
    expect(await task).toEqual({ _tag: "Killed" });
    expect(await local.task("return [state.kept, host.isCancelled()]")).toEqual([true, false]);
  }
});

test("killing an endless loop stops its use of the processor", async () => {
  const counter = new Int32Array(new SharedArrayBuffer(4));
  await using local = await startLocal({ cores: 1, handlers: { counter: () => Effect.succeed(counter) } });
  const [task, queued] = local.launch([`const c = ${ask("counter")}; while (true) Atomics.add(c, 0, 1);`, "return 2"]);
  while (Atomics.load(counter, 0) === 0) await Bun.sleep(5);
  local.kill(task);
  expect(await task).toEqual({ _tag: "Killed" });
  const stoppedAt = Atomics.load(counter, 0);
  expect(await queued).toBe(2);
  expect(Atomics.load(counter, 0)).toBe(stoppedAt);
});

test.each([
  ["process.exit(3)", "process.exit(3)"],
  ["Promise.reject(new Error('forgotten'))", "Uncaught error: forgotten"],
  ["await new Promise(() => setTimeout(() => { throw new Error('late') }))", "Uncaught error: late"],
])("%s costs one attempt", async (source, message) => {
  await using local = await startLocal({ cores: 1 });
  expect(await Promise.all(local.launch(["return 1", source, "return 3"]))).toEqual([
    1,
    { _tag: "Failed", retryable: true, error: expect.objectContaining({ message: expect.stringContaining(message) }) },
    3,
  ]);
});

test("threads that cannot start fail tasks rather than hang them", async () => {
  await using local = await startLocal({ options: "broken" });
  expect((await local.task("return 1")).error.message).toMatch(/could not start.*no such plugin/);
});

test("every task is reported once, under any mix of kills and crashes", async () => {
  const sources = ["return 1", "await new Promise((r) => setTimeout(r, 3)); return 1", "process.exit(1)"];
  const tasks = fc.array(fc.record({ kind: fc.constantFrom(0, 0, 0, 0, 1, 1, 2), kill: fc.boolean() }), {
    maxLength: 30,
  });
  await using local = await startLocal({ cores: 3 });
  const property = fc.asyncProperty(tasks, fc.nat(4), async (plan, delay) => {
    const launched = local.launch(plan.map(({ kind }) => sources[kind]));
    await Bun.sleep(delay);
    local.kill(...launched.filter((_, index) => plan[index].kill));
    for (const [index, outcome] of (await Promise.all(launched)).entries()) {
      const { kind, kill } = plan[index];
      expect([kind === 2 ? "Failed" : 1, kill && "Killed"]).toContain(outcome._tag ?? outcome);
    }
  });
  await fc.assert(property, { seed: 7, numRuns: 40 });
  expect(local.batches.reduce((a, b) => a + b)).toBe(local.task("").taskId);
});

test("a task's scope closes before its report, however it ends", async () => {
  const closed = [];
  const lease = (name, caller) =>
    Scope.addFinalizer(
      caller.scope,
      Effect.sleep(5).pipe(Effect.andThen(() => closed.push([name, caller.succeeded()]))),
    );
  await using local = await startLocal({ handlers: { lease } });
  await local.task(ask("lease", "fine"));
  expect(closed).toEqual([["fine", true]]);
  await local.task(`${ask("lease", "exits")}; process.exit(1)`);
  expect(closed.at(-1)).toEqual(["exits", false]);
});

test("a sent message is handled before later requests and before the outcome", async () => {
  const seen = [];
  const note = (value) => Effect.sleep(5).pipe(Effect.andThen(() => seen.push(value)));
  await using local = await startLocal({ handlers: { note, seen: () => Effect.succeed(seen) } });
  const send = (value) => `host.send(endpoint("note"), ${value})`;
  expect(
    await local.task(`${send(1)}; const seen = await host.callAsync(endpoint("seen")); ${send(2)}; return seen`),
  ).toEqual([1]);
  expect(seen).toEqual([1, 2]);
});

test("a handler's failure is thrown in the thread, with its class and fields", async () => {
  const origin = { shuffleId: 4, unreachable: true };
  const handlers = { fail: () => Effect.fail(new FetchFailure("gone", origin)), odd: () => Effect.succeed(() => {}) };
  await using local = await startLocal({ handlers });
  const caught = (name) =>
    local.task(`try { ${ask(name)} } catch (e) { return [e.constructor.name, e.message, e.origin] }`);
  expect(await caught("fail")).toEqual(["FetchFailure", "gone", origin]);
  expect((await caught("odd"))[1]).toMatch(/clone/);
  expect((await caught("absent"))[1]).toBe('The executor does not serve "absent".');
});

test("a kept object is fetched once for each executor, until it is forgotten", async () => {
  const fetched = [];
  const get = (key) =>
    Effect.sleep(20).pipe(
      Effect.andThen(() => fetched.push(key)),
      Effect.as(key),
    );
  await using local = await startLocal({ driver: { "objects.get": get } });
  const fetch = (key, keepOnExecutor) => `return host.call(FetchObject, ${JSON.stringify({ key, keepOnExecutor })})`;
  const times = (key) => fetched.filter((other) => other === key).length;
  const sources = [fetch("kept", true), fetch("plan:1", "whileRecent"), fetch("data", false)];
  await Promise.all(local.launch(sources.flatMap((source) => [source, source, source])));
  expect([times("kept"), times("plan:1"), times("data")]).toEqual([1, 1, 3]);

  local.send("0", Forget, { shuffleIds: [9], objectKeys: ["kept"] });
  expect(await local.task(sources[0])).toBe("kept");
  expect(times("kept")).toBe(2);
  expect(local.removedShuffles).toEqual([9]);
  expect(await local.task("return state.forgotten")).toEqual(["kept"]);
});
