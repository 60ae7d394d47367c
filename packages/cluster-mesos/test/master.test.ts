import { describe, expect, test } from "bun:test";
import { GIB, TIMEOUT_MS } from "../../cluster/test/world.ts";
import { OFFER_TIMEOUT_MS, Puppet, World } from "./world.ts";

const TASK = { cores: 1, memoryBytes: GIB };

function cluster(...cores) {
  const world = new World();
  for (const [index, size] of cores.entries()) world.addWorker(`w${index}`, size);
  world.settle();
  return world;
}

describe("offers", () => {
  test("with 9 cores and 18 GiB, demands of (1, 4) and (3, 1) settle at three tasks and two", () => {
    const world = new World();
    const puppets = [new Puppet(world, "a"), new Puppet(world, "b")];
    const sizes = [
      { cores: 1, memoryBytes: 4 * GIB },
      { cores: 3, memoryBytes: GIB },
    ];
    for (const puppet of puppets) puppet.call();
    world.addWorker("w", 9, 18);
    world.settle();
    for (let round = 0; round < 10; round++)
      for (const [index, puppet] of puppets.entries())
        for (const offer of puppet.call().offers) puppet.accept(offer, sizes[index]);
    world.settle();
    expect([world.layout("a"), world.layout("b")]).toEqual([[[1, 1, 1]], [[3, 3]]]);
  });

  test("what is declined stays hidden until the filter expires, the framework revives, or more is free", () => {
    const world = cluster(2);
    const [other, picky] = [new Puppet(world, "other"), new Puppet(world, "picky")];
    other.decline(other.accept(other.call().offers[0], TASK).offers[0], 10_000);
    expect(picky.decline(picky.call().offers[0], 400).offers).toEqual([]);
    world.call((master) => master.tick(300));
    expect(picky.call().offers).toEqual([]);
    world.call((master) => master.tick(100));
    expect(picky.decline(picky.call().offers[0], 400).offers).toEqual([]);
    expect(picky.decline(picky.call({ revive: true }).offers[0], 400).offers).toEqual([]);
    world.ask({ _tag: "SignOff", id: "other" });
    world.settle();
    expect(picky.call().offers).toMatchObject([{ cores: 2 }]);
  });

  test.each([
    ["goes unanswered", (world) => world.call((master) => master.tick(OFFER_TIMEOUT_MS + 1))],
    ["is of an agent that drains", (world) => Object.assign(world.workers.get("w0"), { draining: true })],
    ["is of an agent that leaves", (world) => world.ask({ _tag: "WorkerLeft", worker: world.workers.get("w0").info })],
    ["is needed for a submitted driver", (world) => world.submit("driver")],
  ])("an offer that %s is rescinded", (_, act) => {
    const world = cluster(2);
    const puppet = new Puppet(world, "f");
    const [offer] = puppet.call().offers;
    act(world);
    world.settle();
    expect(puppet.accept(offer, TASK).updates).toMatchObject([{ state: "dropped" }]);
  });

  test("a status update repeats until it is acknowledged, and an agent's repeats free a task only once", () => {
    const world = cluster(2);
    const puppet = new Puppet(world, "f");
    puppet.accept(puppet.call().offers[0], TASK);
    world.settle();
    world.running("f")[0].exit = { outcome: "failed", reason: "it crashed" };
    for (const _ of [1, 2, 3]) world.beatWorker(world.workers.get("w0"), { loseReply: true });
    expect(world.master.status().nodes[0]).toMatchObject({ coresUsed: 0, memoryUsedBytes: 0 });
    const updates = [{ taskId: "f-0", state: "failed", reason: "it crashed" }];
    expect(puppet.call({ acknowledged: [{ taskId: "f-0", state: "running" }] }).updates).toEqual(updates);
    expect(puppet.call({ acknowledged: updates, tasks: [] }).updates).toEqual([]);
  });
});

describe("coarse", () => {
  test.each([
    [{}, [[4], [4], [2]]],
    [{ maxCores: 5 }, [[2], [2], [1]]],
    [{ executorCores: 2, maxCores: 9 }, [[2, 2], [2], [2]]],
    [{ initialExecutors: 0, maxExecutors: 1 }, [[4], [], []]],
  ])("places %j round-robin", (options, layout) => {
    const world = cluster(4, 4, 2);
    world.addApplication("app", options);
    world.settle(6);
    expect(world.layout("app")).toEqual(layout);
  });

  test("two failures exclude an agent, and the application fails once all are excluded", () => {
    const world = cluster(1, 1);
    const { framework } = world.addApplication("app");
    const breakOn = (...ids) => {
      for (let round = 0; round < 12; round++) {
        for (const worker of world.workers.values()) world.beatWorker(worker);
        for (const container of world.running(
          "app",
          ids.map((id) => world.workers.get(id)),
        ))
          container.exit = { outcome: "failed", reason: "no" };
        world.beatApplication(world.applications.get("app"));
      }
    };
    breakOn("w0");
    expect([world.workers.get("w0").launched.size, world.layout("app"), framework.failure]).toEqual([
      2,
      [[], [1]],
      undefined,
    ]);
    const waiting = framework.whyWaiting({ waiting: "It has declined the resources that are free." });
    expect(waiting).toEndWith("It avoids w0, where 2 executors in a row failed. The last one: no");
    breakOn("w1");
    expect(framework.failure).toBe("2 executors in a row failed on every agent. The last one: no");
  });
});

describe("fine", () => {
  test("holds a core for each task, and between jobs only its executors' memory", () => {
    const world = cluster(2, 2);
    const application = world.addApplication("app", { fine: true, pending: 3 });
    world.settle(8);
    expect([world.cores("app"), world.executors("app").length]).toEqual([3, 2]);
    world.work(1);
    expect(world.cores("app")).toBe(1);
    world.work(1);
    expect([world.cores("app"), world.executors("app").length, application.done]).toEqual([0, 2, 3]);
  });

  test.each([Infinity, 1])("a task that refuses one executor gets a core on another, under a cap of %d", (maxCores) => {
    const world = cluster(1, 1);
    const application = world.addApplication("app", { fine: true, pending: 2 });
    world.work(3);
    application.framework.options.maxCores = maxCores;
    for (const only of application.executors.keys()) {
      Object.assign(application, { pending: 1, done: 0, accepts: (id) => id === only });
      for (let second = 0; second < 4; second++, world.nowMs += 1000) world.work(2);
      expect(application.done).toBe(1);
    }
  });

  test("under dynamic allocation, it revives what it declined as soon as it may have an executor", () => {
    const world = cluster(1, 1);
    const application = Object.assign(world.addApplication("app", { fine: true, pending: 9 }), { targetExecutors: 0 });
    world.settle(8);
    expect(world.job("app").detail).toBe("It has declined the resources that are free.");
    for (const targetExecutors of [1, 2]) {
      world.schedule(Object.assign(application, { targetExecutors }));
      expect(application.framework.hasNews).toBe(true);
      world.settle(8);
      expect(world.cores("app")).toBe(targetExecutors);
    }
  });

  test("it gives no core back for a framework whose executor would lack memory", () => {
    const world = new World();
    const agent = world.addWorker("w", 4, 1.5);
    world.addApplication("busy", { fine: true, pending: 999 });
    world.work(2);
    world.addApplication("late");
    world.work(6);
    expect([world.cores("busy"), agent.launched.size]).toEqual([4, 5]);
  });

  test("the cores of a driver that has died come back with its executors", () => {
    const world = cluster(2);
    world.addApplication("app", { fine: true, pending: 9 });
    world.settle(8);
    world.applications.clear();
    world.executors("app")[0].exit = { outcome: "finished", reason: "" };
    world.settle();
    expect(world.running()).toEqual([]);
    world.wait(2 * TIMEOUT_MS);
    expect(world.job("app").state).toBe("lost");
  });
});
