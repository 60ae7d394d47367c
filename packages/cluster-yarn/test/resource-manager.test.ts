import { describe, expect, test } from "bun:test";
import { GIB, TIMEOUT_MS } from "../../cluster/test/world.ts";
import { ContainerBook } from "../src/index.ts";
import { QueueTree } from "../src/queues.ts";
import { GRACE_MS, MIB, queues, World } from "./world.ts";

const halves = queues({ a: 50, b: 50 });
const counts = (world, id) => [...world.workers.values()].map((worker) => world.executors(id, [worker]).length);

function cluster(policy, ...cores) {
  const world = new World(policy);
  for (const [index, size] of cores.entries()) world.addWorker(`w${index}`, size).info.rack = `rack${index % 2}`;
  world.settle();
  return world;
}

describe("queues", () => {
  test.each([
    [queues({ a: 60, b: 60 }), "under root come to 120%"],
    [queues({ a: 100, "a.x": 50 }), "under a come to 50%"],
    [queues({ "a.x": 100 }), 'Set "yarn.capacity.a"'],
    [queues({ a: 100 }, { a: 50 }), "below its capacity"],
    [queues({ prod: 100 }, { prd: 100 }), "names no queue"],
    [queues({ a: 100 }, {}, { b: 1 }), "names no leaf queue"],
    [queues({ "a b": 100 }), "cannot name a queue"],
  ])("%j is refused", (layout, message) => expect(() => new QueueTree(layout.queues)).toThrow(message));

  test("a leaf is found by its path, or by a name that only it has", () => {
    const tree = new QueueTree(queues({ "root.a": 50, b: 50, "a.x": 50, "a.y": 50, "b.x": 100 }).queues);
    expect(["root.a.x", "b.x", "y"].map((name) => tree.find(name).path)).toEqual(["a.x", "b.x", "a.y"]);
    expect(tree.find("x")).toContain("Several queues");
    expect(tree.find("a")).toContain("No queue");
  });

  test("a user's limit leaves room for another user", () => {
    const world = cluster(queues({ a: 50, b: 50 }, {}, { a: 0.5 }), 8);
    for (const [id, user] of ["ann", "ann", "bob"].entries())
      world.addApplication(`app${id}`, { queue: "a", user, executors: 8 });
    world.run(500);
    expect([0, 1, 2].map((id) => world.executors(`app${id}`).length)).toEqual([2, 0, 2]);
    expect(world.job("app1").detail).toContain("User ann may hold only 25%");
  });

  test("applications wait while the masters' share is used up, except a queue's first", () => {
    const world = cluster({ ...halves, maximumAmShare: 0 }, 8);
    for (const [id, queue] of ["a", "a", "b"].entries()) world.addApplication(`app${id}`, { queue });
    world.run();
    expect([0, 1, 2].map((id) => world.job(`app${id}`).state)).toEqual(["running", "waiting", "running"]);
    expect(world.job("app1").detail).toContain("yarn.maximumAmShare");
    world.ask({ _tag: "SignOff", id: "app0" });
    world.run();
    expect(world.executors("app1").length).toBe(2);
  });
});

describe("placement", () => {
  test("spreads over nodes, and rounds memory up", () => {
    const world = cluster({}, 4, 4);
    world.addApplication("app", { executors: 4, memoryBytes: 129 * MIB });
    world.run();
    expect(counts(world, "app")).toEqual([2, 2]);
    expect(world.executors("app")[0].spec.memoryBytes).toBe(256 * MIB);
  });

  test("a request waits for its host, then for its rack, and then goes anywhere", () => {
    const world = cluster({}, 4, 4, 1, 1);
    world.addApplication("app", { executors: 6, hosts: [["w2", 60]] });
    world.settle(12);
    expect(counts(world, "app")).toEqual([0, 0, 1, 0]);
    world.run();
    expect(counts(world, "app")).toEqual([4, 0, 1, 0]);
    world.run();
    expect(counts(world, "app")).toEqual([4, 1, 1, 0]);
  });

  test("a host that the cluster lacks is not waited for", () => {
    const world = cluster({}, 4);
    world.addApplication("app", { hosts: [["elsewhere", 9]] });
    world.settle(12);
    expect(counts(world, "app")).toEqual([2]);
  });

  test("an application master matches grants by host, then rack, then anywhere, and releases the rest", () => {
    const book = new ContainerBook({}, { driver: {}, executor: { cores: 1 } });
    const wishes = {
      executors: 3,
      hosts: [
        ["a", 1],
        ["b", 1],
      ],
      connected: 0,
      registered: 0,
    };
    expect(book.call(wishes)).toMatchObject({ hosts: wishes.hosts, anywhere: 1 });
    const granted = [
      ["far1", "r9"],
      ["far2", "r9"],
      ["near", "r2"],
      ["a", "r1"],
    ].map(([host, rack]) => ({ id: host, host, rack }));
    const started = book.hear({
      granted,
      completed: [],
      preempting: [],
      racks: [
        ["a", "r1"],
        ["b", "r2"],
      ],
    });
    expect(started.map(({ id }) => id)).toEqual(["a", "near", "far1"]);
    expect(book.call(wishes)).toMatchObject({ hosts: [], anywhere: 0, released: ["far2"] });
  });
});

describe("preemption", () => {
  function contend(policy, ask = {}) {
    const world = cluster({ ...halves, ...policy }, 4, 4);
    const borrower = world.addApplication("borrower", { queue: "a", executors: 8 });
    world.run();
    world.addApplication("owner", { queue: "b", executors: 8, ...ask });
    world.run(1000);
    return { world, borrower, held: () => ["borrower", "owner"].map((id) => world.job(id).cores) };
  }

  test("gives notice, and kills only after the grace period", () => {
    const { world, borrower, held } = contend();
    expect([borrower.allocation.preempting.length, held()]).toEqual([4, [8, 0]]);
    world.run(GRACE_MS);
    expect([world.preempted.size, held()]).toEqual([4, [4, 4]]);
  });

  test("clears a whole node for a large container, although the borrower would take each piece", () => {
    const { world, held } = contend({}, { cores: 4 });
    world.run(2 * GRACE_MS);
    expect([world.preempted.size, held()]).toEqual([4, [4, 4]]);
  });

  test("kills nothing if the claimant has gone by then, or if it is turned off", () => {
    const { world, held } = contend();
    world.ask({ _tag: "SignOff", id: "owner" });
    const off = contend({ gracePeriodMs: undefined });
    for (const each of [world, off.world]) each.run(2 * GRACE_MS);
    expect([held(), off.held()]).toEqual([
      [8, 0],
      [8, 0],
    ]);
  });
});

describe("failures", () => {
  test("a new leader keeps the master and its executors", () => {
    const world = cluster({}, 4, 4);
    world.addApplication("app");
    world.run();
    const before = world.running("app");
    world.failOver();
    world.run();
    expect([world.running("app"), world.job("app").cores]).toEqual([before, 2]);
  });

  test("an attempt's executors end with it, before the next attempt has asked for anything", () => {
    const world = cluster({}, 4, 4);
    world.addApplication("app");
    world.run();
    world.masters("app")[0].exit = { outcome: "failed", reason: "it crashed" };
    world.applications.clear();
    world.settle();
    expect([world.masters("app").length, world.executors("app")]).toEqual([1, []]);
  });

  test("a client's master that is lost with its node costs no attempt", () => {
    const world = cluster({}, 4, 4);
    world.addApplication("app", { maxAttempts: 1 });
    world.run();
    world.workers.delete("w0");
    world.run(TIMEOUT_MS + 750);
    expect([world.masters("app").length, counts(world, "app")]).toEqual([1, [2]]);
  });

  test.each([
    [{}, "failed", 2],
    [{ conf: { "yarn.maxAppAttempts": 1 } }, "failed", 1],
    [{ supervise: true }, "running", 5],
  ])("a hosted driver that keeps failing, with %j, is %s after %i failures", (options, state, failures) => {
    const world = cluster({}, 4);
    world.submit("driver", options);
    let failed = 0;
    for (world.run(); failed < 5 && world.masters("driver").length > 0; failed++) {
      world.masters("driver")[0].exit = { outcome: "failed", reason: "it threw" };
      world.run(1500);
    }
    expect([world.job("driver").state, failed]).toEqual([state, failures]);
  });

  test("an application master gives up when executors keep failing and none has reached the driver", () => {
    const world = cluster({}, 4);
    const application = world.addApplication("app", { executors: 1 });
    for (let round = 0; round < 3; round++) {
      world.run();
      world.executors("app")[0].exit = { outcome: "failed", reason: "it could not start" };
    }
    world.run();
    expect([...application.books.values()][0].failure).toBe(
      "3 executors in a row failed. The last one: it could not start",
    );
  });

  test("a silent client's application ends, and what no node could hold is refused", () => {
    const world = cluster({}, 4);
    expect(world.beatApplication(world.addApplication("big", { memoryBytes: 65 * GIB })).reason).toContain(
      "No worker is large enough",
    );
    world.addApplication("app", { executors: 0 });
    world.run();
    world.applications.clear();
    world.run(2 * TIMEOUT_MS);
    expect([world.job("app").state, world.running()]).toEqual(["lost", []]);
  });
});

test("a submission's settings get a cluster's defaults, and bad ones are refused", () => {
  const world = new World();
  world.submit("plain");
  expect(world.store.get("job.plain").description.executor).toEqual({ cores: 1, memoryBytes: (1024 + 384) * 2 ** 20 });
  expect(world.submit("bad", { conf: { "yarn.maxAppAttempts": "many" } })).toEqual({
    accepted: false,
    message: expect.stringContaining("yarn.maxAppAttempts"),
  });
});
