import { describe, expect, test } from "bun:test";
import { GIB, TIMEOUT_MS, World } from "./world.ts";

const failed = { outcome: "failed", reason: "it crashed" };

function cluster(sizes, policy) {
  const world = new World(policy);
  for (const [index, cores] of sizes.entries()) world.addWorker(`w${index}`, cores);
  world.settle();
  return world;
}

describe("placement", () => {
  test.each([
    ["whole executors", [16, 16, 16, 16], {}, { maxCores: 48, executorCores: 16 }, [[16], [16], [16], []]],
    ["spread out", [4, 4, 4], {}, { maxCores: 5 }, [[2], [2], [1]]],
    ["filled in turn", [4, 4, 4], { spreadOut: false }, { maxCores: 5 }, [[4], [1], []]],
    ["the master's default cap", [4, 4], { defaultCores: 2 }, {}, [[1], [1]]],
    ["as far as memory goes", [8], {}, { executorCores: 1, executorMemoryBytes: 30 * GIB }, [[1, 1]]],
    ["a number of executors", [4, 4, 4], {}, { maxExecutors: 2 }, [[4], [4], []]],
  ])("%s", (_, sizes, policy, asks, layout) => {
    const world = cluster(sizes, policy);
    world.addApplication("a", asks);
    world.settle();
    expect(world.layout("a")).toEqual(layout);
  });

  test("the second application waits, is told why, and starts when the first finishes", () => {
    const world = cluster([2]);
    world.addApplication("first");
    const second = world.addApplication("second");
    world.settle();
    expect(world.beatApplication(second).waiting).toMatch(/earlier applications hold them/);
    world.applications.delete("first");
    world.call((master) => master.request({ _tag: "SignOff", id: "first" }));
    world.settle();
    expect([world.layout("first"), world.layout("second")]).toEqual([[[]], [[2]]]);
  });

  test("what no worker could ever hold is refused at once", () => {
    const world = cluster([2]);
    const reason = (asks) => world.beatApplication(world.addApplication("a", asks)).reason;
    expect(reason({ executorCores: 3 })).toMatch(/No worker is large enough for an executor of 3 cores.*offer 2 cores/);
    expect(reason({ executorMemoryBytes: 65 * GIB })).toMatch(/executor.memory/);
    expect(reason({ executorCores: 2, maxCores: 1 })).toMatch(/cores.max/);
    expect(world.submit("d", { cores: 3 })).toMatchObject({ accepted: false });
  });

  test("dynamic allocation gets its target, and a draining worker gets nothing", () => {
    const world = cluster([2, 2]);
    const application = Object.assign(world.addApplication("a", { executorCores: 1 }), { targetExecutors: 0 });
    world.workers.get("w0").draining = true;
    world.settle();
    expect(world.layout("a")).toEqual([[], []]);
    application.targetExecutors = 3;
    world.settle();
    expect(world.layout("a")).toEqual([[], [1, 1]]);
  });
});

describe("failures", () => {
  test("a second worker with the same id is refused until the first has timed out", () => {
    const world = cluster([2]);
    const twin = world.addWorker("w0", 2, 64, "second");
    expect(world.beatWorker(twin).reason).toMatch(/Another worker has the id w0/);
    world.wait(TIMEOUT_MS + 250);
    expect(world.beatWorker(twin)._tag).toBe("Orders");
  });

  test("a silent worker's executors are reported lost, and only its supervised drivers start again", () => {
    const world = cluster([4]);
    world.submit("watched", { supervise: true });
    world.submit("unwatched");
    const application = world.addApplication("a", { maxCores: 2 });
    world.settle();
    const [executor] = world.running("a");
    const silent = world.workers.get("w0");
    world.workers.delete("w0");
    world.addWorker("w1", 4);
    world.wait(TIMEOUT_MS);
    expect(world.job("unwatched").state).toBe("running");
    world.call((master) => master.tick(1));
    expect(world.beatApplication(application).lost).toEqual([
      { containerId: executor.spec.id, reason: "its worker w0 was silent for 1 s" },
    ]);
    world.workers.set("w0", silent);
    world.settle();
    expect(["watched", "unwatched", "a"].map((id) => world.layout(id))).toEqual([
      [[1], []],
      [[], []],
      [[2], []],
    ]);
    expect(world.job("unwatched").state).toBe("failed");
  });

  test("an application fails at the limit of failures in a row, and only with no executor running", () => {
    const world = cluster([2]);
    const application = world.addApplication("a", { executorCores: 1 });
    const crash = (times) => {
      for (let i = 0; i < times; i++) {
        world.wait(11_000);
        world.running("a").at(-1).exit = failed;
        world.settle();
      }
    };
    crash(2);
    Object.assign(application, { registered: 1 });
    crash(2);
    expect(world.job("a").state).toBe("running");
    Object.assign(application, { connected: 1 });
    crash(3);
    expect(world.job("a").state).toBe("running");
    Object.assign(application, { connected: 0 });
    expect(world.beatApplication(application).reason).toBe("5 executors in a row failed. The last one: it crashed");
    world.settle();
    expect(world.running()).toEqual([]);
  });

  test("a silent driver keeps its executors while they run, gets no more, and may come back", () => {
    const world = cluster([2]);
    const application = world.addApplication("a");
    world.settle();
    world.applications.clear();
    world.wait(5 * TIMEOUT_MS);
    world.running("a")[0].exit = { outcome: "finished", reason: "" };
    world.wait(500);
    expect([world.job("a").state, world.running()]).toEqual(["lost", []]);
    expect(world.beatApplication(application)).toMatchObject({ cores: 2 });
  });

  test("kill ends waiting and running drivers, and names unknown ones", () => {
    const world = cluster([1]);
    for (const id of ["runs", "waits"]) world.submit(id, { supervise: true });
    world.settle();
    const kill = (id) => world.call((master) => master.kill(id)).message;
    expect(["waits", "runs", "other"].map(kill)).toEqual([
      "waits was killed.",
      "runs is being killed.",
      "The master knows of no other.",
    ]);
    world.failOver();
    world.settle();
    expect([world.job("runs").state, world.running()]).toEqual(["killed", []]);
    expect(kill("runs")).toBe("runs has already ended as killed.");
  });

  test("remembers only so many ended jobs", () => {
    const world = cluster([], { retainedJobs: 2 });
    for (const id of ["a", "b", "c"]) {
      world.submit(id);
      world.call((master) => master.kill(id));
    }
    expect([...world.store.keys()]).toEqual(["job.b", "job.c"]);
  });
});

test("a new leader adopts what answers, and schedules only after dropping what stays silent", () => {
  const world = cluster([2, 2, 2]);
  for (const id of ["stays", "vanishes"]) world.addApplication(id, { maxCores: 2, executorCores: 2 });
  world.settle();
  const [kept] = world.running("stays");
  world.workers.delete("w2");
  world.applications.delete("vanishes");
  world.failOver();
  expect(world.master.status().nodes.map((node) => node.state)).toEqual(["unknown", "unknown", "unknown"]);
  world.addWorker("w3", 1);
  world.addApplication("new");
  world.wait(TIMEOUT_MS);
  expect([world.master.recovering, world.running("new")]).toEqual([true, []]);
  world.wait(250);
  expect([world.master.recovering, world.job("vanishes").state]).toEqual([false, "lost"]);
  expect(world.running("stays")).toEqual([kept]);
  expect(world.layout("new")).toEqual([[], [2], [1]]);
});

test("a new leader places nothing on a worker that may still obey the old one", () => {
  const world = cluster([2]);
  const worker = world.workers.get("w0");
  const application = world.addApplication("a");
  world.beatApplication(application);
  world.failOver();
  world.beatWorker(worker, { loseReply: true });
  world.beatApplication(application);
  expect(world.beatWorker(worker, { master: world.deposed }).launch).toHaveLength(1);
  const [fromOldLeader] = world.running();
  world.settle();
  expect(world.running()).toEqual([fromOldLeader]);
});
