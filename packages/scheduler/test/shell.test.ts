import { expect, test } from "bun:test";
import {
  BlockManagerMaster,
  ClusterManager,
  Config,
  DagScheduler,
  EventBus,
  SchedulingPolicy,
  StagePlanner,
  Transport,
} from "@hibana/core";
import { DatasetBuilder } from "@hibana/testkit";
import { Effect, Fiber, Layer, Logger, Queue, TestClock, TestContext } from "effect";
import { defaultPolicy, schedulerLayer } from "../src/index.ts";

const executorAdded = { _tag: "ExecutorAdded", executor: { id: "a1", host: "a", cores: 1, memoryBytes: 1 } };
const rdd = new DatasetBuilder().node("source", 1, []);
const job = { rdd, partitions: [0], sink: {}, operation: "count", callSite: "job.ts:1", maxResultBytes: 0 };
const runJob = Effect.flatMap(DagScheduler, (dag) => dag.runJob(job));

/** Runs a program on the real shell and a test clock. No executor ever answers, so only a failure ends a job. */
function onShell({ conf = {}, transport = {}, bus = {}, blocks = {} }, program) {
  const events = Effect.runSync(Queue.unbounded());
  const logs = [];
  const sent = [];
  const send = (_address, { name }) => Effect.sync(() => sent.push(name));
  const services = Layer.mergeAll(
    Config.layer(conf),
    Layer.succeed(SchedulingPolicy, defaultPolicy),
    Layer.succeed(ClusterManager, { events, setDemand: () => Effect.void }),
    Layer.succeed(Transport, { serve: () => Effect.void, send, ...transport }),
    Layer.succeed(EventBus, { hasListeners: () => true, publish() {}, ...bus }),
    Layer.succeed(BlockManagerMaster, { addExecutor() {}, ...blocks }),
    Layer.succeed(StagePlanner, { publish: () => ({ key: "plan", withdraw() {} }) }),
  );
  const logger = Logger.make(({ logLevel, message }) => logs.push(`${logLevel.label} ${message}`));
  return Effect.gen(() => program({ events, logs, sent })).pipe(
    Effect.provide(Layer.provide(schedulerLayer, services)),
    Effect.provide(Logger.replace(Logger.defaultLogger, logger)),
    Effect.provide(TestContext.TestContext),
    Effect.runPromise,
  );
}

test("the scheduler takes its time from the Clock, and warns through the Logger", () => {
  const conf = { "scheduler.resourceWarningDelay": "20s", "scheduler.resourceTimeout": "30s" };
  const times = [];
  return onShell({ conf, bus: { publish: ({ _tag, time }) => times.push([_tag, time]) } }, function* ({ logs }) {
    yield* TestClock.adjust("1 hour");
    const waiting = yield* Effect.fork(runJob);
    yield* TestClock.adjust("19900 millis");
    expect(logs).toEqual([]);
    yield* TestClock.adjust("100 millis");
    expect(logs).toEqual([expect.stringMatching(/^WARN Tasks have waited 20 s for an executor/)]);
    expect(waiting.unsafePoll()).toBeNull();
    yield* TestClock.adjust("10 seconds");
    expect((yield* Effect.flip(Fiber.join(waiting))).message).toStartWith("Tasks have waited 30 s");
    expect(times).toContainEqual(["JobStarted", 3_600_000]);
    expect(times).toContainEqual(["JobEnded", 3_630_000]);
  });
});

const cause = new RangeError("broken");
const raise = () => {
  throw cause;
};
let isDeaf = false;

test.each([
  ["a command throws", { transport: { send: raise } }],
  ["a command's effect dies", { transport: { send: () => Effect.die(cause) } }],
  ["the block directory throws", { blocks: { addExecutor: raise } }],
  ["every step throws, even the one that fails the jobs", { bus: { hasListeners: () => !isDeaf || raise() } }],
])("when %s, waiting and later jobs fail with the cause", (_, services) => {
  isDeaf = false;
  return onShell(services, function* ({ events }) {
    const waiting = [yield* Effect.fork(runJob), yield* Effect.fork(runJob)];
    yield* TestClock.adjust(0);
    isDeaf = true;
    yield* events.offer(executorAdded);
    for (const outcome of [...waiting.map(Fiber.join), runJob]) {
      const error = yield* Effect.flip(outcome);
      expect(error).toMatchObject({ _tag: "ClusterError", message: expect.stringContaining("RangeError: broken") });
      expect(error.cause).toBe(cause);
    }
  });
});

test("the commands behind one that throws are still carried out, so tasks are killed", () => {
  let isBroken = false;
  const publish = ({ _tag }) => {
    isBroken ||= _tag === "TaskStarted";
    if (isBroken) raise();
  };
  return onShell({ bus: { publish } }, function* ({ events, sent }) {
    yield* events.offer(executorAdded);
    expect((yield* Effect.flip(runJob)).cause).toBe(cause);
    expect(sent).toEqual([expect.stringMatching(/launch/i), expect.stringMatching(/kill/i)]);
  });
});
