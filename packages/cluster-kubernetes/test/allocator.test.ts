import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { VERDICT_WAIT_MS } from "../src/allocator.ts";
import { CRASH, POLICY, World } from "./world.ts";

const names = (world) => [...world.pods.keys()];
const messages = (world, tag) => world.told(tag).map(({ message }) => message);

function worldWith(target, ...joined) {
  const world = new World();
  world.aim(target);
  world.flush();
  for (const name of joined) world.join(name);
  world.flush();
  return world;
}

test("keeps only so many pods pending, and asks for more as they start", () => {
  expect(names(worldWith(20))).toHaveLength(5);
  expect(names(worldWith(20, "p1", "p2"))).toHaveLength(7);
});

test("a lower target removes the least ready pods, and never an executor", () => {
  const world = worldWith(4, "p4");
  world.change("p1", { obstacle: { kind: "wait", why: "fits on no node" } });
  world.change("p3", { isRunning: true });
  world.flush();
  const left = [3, 2, 0].map((target) => {
    world.aim(target);
    world.flush();
    return names(world);
  });
  expect(left).toEqual([["p2", "p3", "p4"], ["p3", "p4"], ["p4"]]);
});

test("a lost executor is replaced at once, while its verdict waits for the pod's", () => {
  const world = worldWith(1, "p1");
  world.leave("p1");
  world.flush();
  expect([names(world), world.told("Ended")]).toEqual([["p1", "p2"], []]);
  world.change("p1", { exit: CRASH });
  world.flush();
  expect(world.told("Ended")).toMatchObject([{ name: "p1", exit: CRASH }]);
  expect(names(world)).toEqual(["p2"]);
});

test("an executor whose pod says nothing is not blamed", () => {
  const world = worldWith(1, "p1");
  world.leave("p1");
  world.pass(VERDICT_WAIT_MS);
  expect(world.told("Ended")).toMatchObject([{ name: "p1", exit: { outcome: "stopped" } }]);
});

test("an executor outlasts any silence of the watch", () => {
  const world = new World();
  world.aim(1);
  world.answer();
  world.join("p1");
  world.pass(3_600_000);
  expect(world.commands).not.toContainEqual(expect.objectContaining({ _tag: "Ended" }));
});

test("refused pods are tried again one at a time, ever more slowly", () => {
  const world = new World();
  world.aim(1);
  const times = [];
  for (; world.now < 40_000; world.pass(250)) {
    if (world.requests.length === 0) continue;
    times.push(world.now);
    world.answer(0, "refused");
  }
  expect(times).toEqual([0, 250, 750, 1750, 3750, 7750, 15_750, 25_750, 35_750]);
  expect(world.told("Fail")).toEqual([]);
});

function failStarts(world, exit) {
  for (let round = 0; round < 2 * POLICY.maxStartFailures; round++) {
    for (const name of names(world)) if (!world.joined.has(name)) world.change(name, { exit });
    world.flush();
    world.pass(10_000);
    world.flush();
  }
  return world;
}

test("pods that keep crashing fail an application that has no executor, and only warn one that has", () => {
  const alone = failStarts(worldWith(1), CRASH);
  expect(messages(alone, "Fail")).toEqual(["3 executors in a row did not start. The last was lost because it crashed"]);
  expect(names(alone)).toEqual([]);
  const helped = failStarts(worldWith(2, "p1"), CRASH);
  expect(messages(helped, "Fail")).toEqual([]);
  expect(messages(helped, "Warn")).toEqual([expect.stringMatching(/fewer executors.*it crashed/)]);
});

test("preempted pods never fail an application", () => {
  expect(failStarts(worldWith(1), { outcome: "stopped", reason: "preempted" }).told("Fail")).toEqual([]);
});

test("the time to pull an image runs on through the kubelet's retries", () => {
  const world = worldWith(1);
  const obstacle = { kind: "pull", why: "cannot pull" };
  for (const next of [obstacle, undefined, obstacle]) {
    expect(world.told("Fail")).toEqual([]);
    world.change("p1", { obstacle: next });
    world.flush();
    world.pass(POLICY.pullTimeoutMs / 2);
  }
  expect(messages(world, "Fail")).toEqual(["An executor pod cannot pull"]);
});

const onPod = (act) => (world, n) => world.pods.size > 0 && act(world, names(world)[n % world.pods.size]);

/** Each does one thing to the world. `n` picks to whom. */
const actions = {
  aim: (world, n) => world.aim(n % 9),
  pass: (world, n) => world.pass(n * n),
  flush: (world) => world.flush(),
  answer: (world, n) => world.answer(n),
  refuse: (world, n) => world.answer(n, "refused"),
  loseAnswer: (world, n) => world.answer(n, "unanswered"),
  deliver: (world) => world.deliver(),
  expireWatch: (world) => world.expireWatch(),
  start: onPod((world, name) => world.join(name)),
  block: onPod((world, name) => world.pods.get(name).isRunning || world.change(name, { obstacle: { kind: "wait" } })),
  fallSilent: onPod((world, name) => world.leave(name)),
  crash: onPod((world, name) => {
    world.change(name, { exit: CRASH });
    world.leave(name);
  }),
  vanish: onPod((world, name) => world.remove(name)),
};

test("whatever is lost, late or refused, it ends with the pods that it wants and no other", () => {
  const steps = fc.array(fc.tuple(fc.constantFrom(...Object.keys(actions)), fc.nat(300)), {
    maxLength: 120,
    size: "max",
  });
  const property = fc.property(steps, fc.nat(8), (script, target) => {
    const world = worldWith(3);
    for (const [action, n] of script) actions[action](world, n);
    world.aim(target);
    world.flush();
    const kept = world.joined.size;
    for (let round = 0; round < 25; round++) {
      world.flush();
      for (const name of names(world)) world.join(name);
      world.pass(10_000);
    }
    world.flush();

    expect(world.awaited).toEqual(new Set());
    expect(new Set(names(world))).toEqual(world.joined);
    const hasFailed = world.told("Fail").length > 0;
    if (!hasFailed) expect(world.joined.size).toBeGreaterThanOrEqual(target);
    expect(world.joined.size).toBeLessThanOrEqual(Math.max(target, kept));
    const created = world.told("Create").map(({ name }) => name);
    expect(new Set(created).size).toBe(created.length);
    expect(world.told("Ended").filter(({ wasJoined, exit }) => wasJoined && /needed/.test(exit.reason))).toEqual([]);
    const afterFailure = world.commands.slice(world.commands.findIndex(({ _tag }) => _tag === "Fail") + 1);
    if (hasFailed) expect(afterFailure.filter(({ _tag }) => _tag === "Create" || _tag === "Fail")).toEqual([]);
  });
  fc.assert(property, { seed: 10, numRuns: Number(process.env.RUNS ?? 1000) });
});
