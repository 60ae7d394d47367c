import { afterAll, describe, expect, test } from "bun:test";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Effect, Exit, Fiber } from "effect";
import { executorLocal, RangePartitioner, TaskContext, TaskFailedError } from "hibana";
import { failureOf, observe, sharedApplication } from "../support/rdd.ts";
import { until } from "../support/scheduling.ts";

const { sc, dir } = await sharedApplication();
const range = (count) => Array.from({ length: count }, (_, n) => n);
const servers = [];
afterAll(() => Promise.all(servers.map((server) => server.stop(true))));

/** A real service that notes its calls. `answer` gets the number and how often it has been asked for. */
function service(answer = (n) => n) {
  const seen = { calls: [], inFlight: 0, mostInFlight: 0, aborted: 0 };
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const n = Number(new URL(request.url).pathname.slice(1));
      seen.calls.push({ n, at: performance.now() });
      seen.mostInFlight = Math.max(seen.mostInFlight, ++seen.inFlight);
      const aborted = new Promise((resolve) => request.signal.addEventListener("abort", () => resolve(++seen.aborted)));
      const value = await Promise.race([answer(n, seen.calls.filter((call) => call.n === n).length, seen), aborted]);
      seen.inFlight--;
      return value === undefined ? new Response("busy", { status: 503 }) : Response.json(value);
    },
  });
  servers.push(server);
  const url = server.url.href;
  const call = async (n, signal) => {
    const response = await fetch(url + n, { signal });
    if (!response.ok) throw Object.assign(new Error(`No answer for ${n}`), { status: response.status });
    return response.json();
  };
  return { seen, call };
}

const never = () => new Promise(() => {});

describe("mapAsync", () => {
  test("keeps order, and reaches but never passes its concurrency over all tasks", async () => {
    const { seen, call } = service(async (n, _, state) => {
      await until(() => state.mostInFlight >= 5);
      return Bun.sleep((n * 7) % 5).then(() => n);
    });
    expect(await sc.range(0, 90, 1, 4).mapAsync(call, { concurrency: 5 }).collect()).toEqual(range(90));
    expect([seen.mostInFlight, seen.calls.length]).toEqual([5, 90]);
  });

  test("holds its rate over all tasks, retries included", async () => {
    const { seen, call } = service((n, tries) => (tries > 1 ? n : undefined));
    const started = performance.now();
    await sc.range(0, 20, 1, 5).mapAsync(call, { ratePerSecond: 100, retries: 1 }).count();
    expect(seen.calls).toHaveLength(40);
    for (const [index, { at }] of seen.calls.entries()) expect(at - started).toBeGreaterThan(index * 10 - 5);
  });

  test("retries one record alone, after growing delays", async () => {
    const { seen, call } = service((n, tries) => (n !== 2 || tries > 3 ? n : undefined));
    expect(await sc.range(0, 5, 1, 1).mapAsync(call, { retries: 3 }).collect()).toEqual(range(5));
    const times = seen.calls.filter(({ n }) => n === 2).map(({ at }) => at);
    expect([times.length, seen.calls.length]).toEqual([4, 8]);
    for (const retry of [1, 2, 3]) expect(times[retry] - times[retry - 1]).toBeGreaterThan(24 * 2 ** retry);
  });

  const afterwards = {
    nothing: (rdd) => rdd,
    "a function that catches the error": (rdd) =>
      rdd.mapPartitions(function* (part) {
        try {
          yield* part;
        } catch {}
      }),
    pipe: (rdd) => rdd.pipe(["cat"]),
    "a cache and a shuffle": (rdd) => rdd.cache().repartition(2),
  };
  test.each(Object.keys(afterwards))("followed by %s has no task retries after a record's own", async (name) => {
    const { seen, call } = service((n) => (n === 1 ? undefined : n));
    const error = await failureOf(afterwards[name](sc.range(0, 3, 1, 1).mapAsync(call, { retries: 1 })).collect());
    expect(error).toMatchObject({ _tag: "TaskFailedError", attempts: 1 });
    expect([error.cause.message, error.cause.status]).toEqual(["No answer for 1", 503]);
    expect(seen.calls.filter(({ n }) => n === 1)).toHaveLength(2);
  });

  test("can skip or replace a record that fails", async () => {
    const { call } = service((n) => (n % 2 ? undefined : n));
    const numbers = sc.range(0, 6, 1, 1);
    expect(await numbers.mapAsync(call, { onError: "skip" }).take(2)).toEqual([0, 2]);
    const onError = async (error, n) => `${n}: ${error.status}`;
    expect(await numbers.mapAsync(call, { onError }).take(3)).toEqual([0, "1: 503", 2]);
  });

  test("times out a call, even one that ignores its signal", async () => {
    const one = sc.range(0, 1, 1, 1);
    expect((await failureOf(one.mapAsync(never, { timeoutMs: 10 }).count())).cause.name).toBe("TimeoutError");
    const aborts = sc.accumulator(0);
    const hang = (_, signal) => new Promise(() => signal.addEventListener("abort", () => aborts.add(1)));
    expect(await one.mapAsync(hang, { timeoutMs: 10, retries: 1, onError: "skip" }).collect()).toEqual([]);
    expect(aborts.value).toBe(2);
  });

  test("aborts its calls when the job is cancelled, and has its permits back for the next", async () => {
    const { seen, call } = service((n, _, state) => (state.aborted < 3 ? never() : n));
    const rdd = sc.range(0, 20, 1, 2).mapAsync(call, { concurrency: 3, retries: 5 });
    const failure = failureOf(sc.withJobGroup("calls", () => rdd.count()));
    await until(() => seen.inFlight === 3);
    sc.cancelJobGroup("calls");
    expect((await failure)._tag).toBe("JobCancelledError");
    await until(() => seen.aborted === 3);
    expect(await rdd.collect()).toEqual(range(20));
  });

  test.each([
    ["sortBy", (rdd) => rdd.sortBy((n) => -n).collect()],
    [
      "sortByKey",
      (rdd) =>
        rdd
          .map((n) => [n, new URL("http://a")])
          .filter(Boolean)
          .sortByKey()
          .count(),
    ],
    [
      "two sorts",
      (rdd) =>
        rdd
          .sortBy((n) => n % 7)
          .sortBy((n) => n)
          .collect(),
    ],
    [
      "zipWithIndex",
      (rdd) =>
        rdd
          .zipWithIndex()
          .sortBy(([, index]) => index)
          .collect(),
    ],
    ["a union's zipWithIndex", (rdd) => sc.range(3).union(rdd).zipWithIndex().count()],
    ["takeSample", (rdd) => rdd.takeSample(false, 3)],
    ["histogram", (rdd) => rdd.histogram(3)],
    [
      "a RangePartitioner",
      (rdd) => {
        const pairs = rdd.keyBy((n) => n);
        return pairs.reduceByKey(Math.max, new RangePartitioner(3, pairs)).count();
      },
    ],
  ])("calls once for each record before %s, and leaves the RDD uncached", async (_, read) => {
    const { seen, call } = service();
    const counted = sc.accumulator(0);
    const rdd = sc.range(0, 30, 1, 3).mapAsync((n, signal) => call(n, signal).finally(() => counted.add(1)));
    await read(rdd);
    expect([seen.calls.length, counted.value]).toEqual([30, 30]);
    await rdd.count();
    expect(seen.calls).toHaveLength(60);
  });

  test("tries again only what retryIf lets it, five times in all by default", async () => {
    const { seen, call } = service((n) => (n === 2 ? n : undefined));
    const refuse = (n, signal) => call(n, signal).catch((error) => Promise.reject(n === 0 ? { status: 400 } : error));
    const retryIf = async ({ status }) => status >= 500 && 0;
    const onError = ({ status }) => status;
    expect(await sc.range(3).mapAsync(refuse, { retryIf, onError }).collect()).toEqual([400, 503, 2]);
    expect(seen.calls.map(({ n }) => n).sort()).toEqual([0, 1, 1, 1, 1, 1, 2]);
    const broken = sc.range(1).mapAsync(refuse, { retryIf: (error) => error.response.status, onError: "skip" });
    expect((await failureOf(broken.count())).cause.name).toBe("TypeError");
    expect((await failureOf(sc.range(1).mapAsync(call, { retryIf: 503 }).count())).message).toContain("retryIf must");
  });

  test("waits for as long as retryIf or Retry-After says", async () => {
    const { seen, call } = service((n, tries) => (tries > 1 ? n : undefined));
    const reply = (after) => new Response("", { status: 429, headers: { "Retry-After": after } });
    const refusal = (n) =>
      [
        { waitMs: 600 },
        reply("1"),
        { response: { headers: { "retry-after": "0.6" } } },
        new Error("busy", { cause: reply(new Date(Date.now() + 1700).toUTCString()) }),
      ][n];
    const limited = (n, signal) => call(n, signal).catch(() => Promise.reject(refusal(n)));
    expect(
      await sc
        .range(4)
        .mapAsync(limited, { retryIf: (error) => error.waitMs ?? true })
        .collect(),
    ).toEqual(range(4));
    for (const [first, second] of Map.groupBy(seen.calls, ({ n }) => n).values()) {
      expect(second.at - first.at).toBeGreaterThan(590);
    }
  });

  test("makes no more calls than take needs", async () => {
    const { seen, call } = service((n) => Bun.sleep(n * 5).then(() => n));
    expect(await sc.range(0, 100, 1, 1).mapAsync(call).take(4)).toEqual(range(4));
    expect(seen.calls).toHaveLength(4);
  });

  test("can be chained, each with its own limit, and feed synchronous readers", async () => {
    const [first, second] = [service(), service()];
    const chained = sc
      .range(0, 40, 1, 3)
      .mapAsync(first.call, { concurrency: 1 })
      .mapAsync(second.call, { concurrency: 2 });
    expect(
      await chained
        .coalesce(2)
        .mapPartitions((part) => [...part])
        .zip(sc.range(0, 40, 1, 3).coalesce(2))
        .collect(),
    ).toEqual(range(40).map((n) => [n, n]));
    expect(first.seen.mostInFlight).toBe(1);
    expect(second.seen.mostInFlight).toBeLessThanOrEqual(2);
  });
});

test("foreach and partition functions wait for lazy thenables, such as query builders", async () => {
  const ran = sc.accumulator(0);
  // biome-ignore lint/suspicious/noThenProperty: that is what is tested
  const query = () => ({ then: (resolve) => resolve(ran.add(1) ?? ["row"]) });
  const numbers = sc.range(0, 4, 1, 2);
  await numbers.foreach(query);
  await numbers.foreachPartition(query);
  expect([await numbers.mapPartitions(query).collect(), ran.value]).toEqual([["row", "row"], 8]);
});

describe("pipe", () => {
  const piped = (records, argv, options) => sc.parallelize(records, 1).pipe(argv, options).collect();

  test("writes every kind of record in full, and its arguments as they are", async () => {
    expect(await piped([[1n, "a"], new Map([["k", 1]]), null, "火"], ["cat"])).toEqual([
      '[1,"a"]',
      '{"k":1}',
      "null",
      "火",
    ]);
    expect(await piped([], ["echo", "$HOME; `id` *"])).toEqual(["$HOME; `id` *"]);
    expect(await piped([], ["printenv", "GREETING"], { env: { GREETING: "hi" } })).toEqual(["hi"]);
    expect(await piped([], ["printf", "a\\r\\nb"])).toEqual(["a", "b"]);
  });

  test("streams more than a pipe holds, and lets the command stop reading", async () => {
    const lines = sc.range(0, 100_000, 1, 1).map((n) => `火花 ${n}`);
    expect(
      await lines
        .pipe(["cat"])
        .zip(lines)
        .filter(([a, b]) => a === b)
        .count(),
    ).toBe(100_000);
    expect(await lines.pipe(["head", "-n", "1"]).collect()).toEqual(["火花 0"]);
  });

  test("fails with the command's name and status, or with its input's error", async () => {
    expect((await failureOf(piped([1], ["no-such-command"]))).message).toMatch(/no-such-command.*could not be started/);
    expect((await failureOf(piped([1], ["grep", "2"]))).message).toContain('["grep","2"] exited with status 1');
    expect(await piped([1], ["grep", "2"], { checkCode: false })).toEqual([]);
    expect(
      (
        await failureOf(
          sc
            .range(1)
            .map(() => null.x)
            .pipe(["cat"])
            .count(),
        )
      ).cause,
    ).toBeInstanceOf(TypeError);
  });
});

describe("executorLocal", () => {
  test("is made once for each thread, over tasks and jobs, and may be async and build on another", async () => {
    const name = executorLocal(async () => crypto.randomUUID());
    const state = executorLocal(() => ({ name: name(), uses: 0 }));
    const uses = sc.range(0, 20, 1, 10).map(() => [state().name, ++state().uses]);
    const byThread = Map.groupBy([...(await uses.collect()), ...(await uses.collect())], ([thread]) => thread);
    expect(byThread.size).toBeLessThanOrEqual(2);
    for (const [thread, all] of byThread)
      expect([typeof thread, Math.max(...all.map(([, n]) => n))]).toEqual(["string", all.length]);
  });

  test("is tried again after its init fails", async () => {
    const flaky = executorLocal(async () =>
      TaskContext.get().attemptNumber === 0 ? Promise.reject(new Error("down")) : "up",
    );
    expect(
      await sc
        .range(0, 1, 1, 1)
        .map(() => flaky())
        .collect(),
    ).toEqual(["up"]);
  });

  test("may first be needed part-way through a partition", async () => {
    const offset = executorLocal(() => 10);
    const one = sc.range(0, 1, 1, 1);
    const merged = one.union(one.map((n) => n + offset())).coalesce(1);
    expect(await merged.mapPartitions((part) => [...part]).collect()).toEqual([0, 10]);
  });
});

describe("an action", () => {
  const numbers = sc.range(0, 4, 1, 2);

  test("runs one job however often it is awaited, and one for each run as an Effect", async () => {
    const count = numbers.count();
    const twice = async () => [await count, await count];
    expect(await observe(sc, twice())).toMatchObject({ value: [4, 4], jobs: { length: 1 } });
    const program = Effect.gen(function* () {
      return [yield* count, ...(yield* Effect.all([count, numbers.sum()], { concurrency: 2 }))];
    });
    expect(await observe(sc, Effect.runPromise(program))).toMatchObject({ value: [4, 4, 6], jobs: { length: 3 } });
  });

  test("fails with a tagged error, whose cause has the user's class, fields and line", async () => {
    class Overdrawn extends Error {
      account = { id: 7n };
    }
    const failing = numbers.map(() => {
      throw new Overdrawn("no funds");
    });
    const line =
      readFileSync(import.meta.path, "utf8")
        .split("\n")
        .findIndex((text) => text.includes("no funds")) + 1;
    const error = await failureOf(failing.count());
    expect(error).toBeInstanceOf(TaskFailedError);
    expect(error.cause).toBeInstanceOf(Overdrawn);
    expect([error.attempts, error.cause.account]).toEqual([4, { id: 7n }]);
    expect(error.cause.stack).toContain(`async.test.ts:${line}`);
    const caught = Effect.catchTag(failing.count(), "TaskFailedError", ({ cause }) => Effect.succeed(cause.message));
    expect(await Effect.runPromise(caught)).toBe("no funds");
  });

  test("that is interrupted cancels its job, and aborts the task's signal", async () => {
    const log = join(dir, "interrupted");
    const logged = () => readFileSync(log, "utf8");
    appendFileSync(log, "");
    const waiting = sc.range(0, 1, 1, 1).foreach(() => {
      TaskContext.get().signal.addEventListener("abort", () => appendFileSync(log, ", aborted"));
      appendFileSync(log, "started");
      return never();
    });
    const fiber = Effect.runFork(waiting);
    await until(() => logged() === "started");
    expect(Exit.isInterrupted(await Effect.runPromise(Fiber.interrupt(fiber)))).toBe(true);
    await until(() => logged() === "started, aborted");
  });
});
