import { expect, test } from "bun:test";
import { placeExecutors } from "@hibana/cluster";
import * as fc from "fast-check";
import { faults, pick, sum } from "../../cluster/test/world.ts";
import { GIB, TIMEOUT_MS, World } from "./world.ts";

const RUNS = { seed: 26, numRuns: Number(process.env.RUNS ?? 500) };
const small = (max) => fc.integer({ min: 1, max });
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });

const asks = fc.record({
  maxCores: maybe(small(8)),
  executorCores: maybe(small(3)),
  executorMemoryBytes: small(3).map((n) => n * GIB),
});
const sizes = fc.array(fc.tuple(small(6), small(6)), { minLength: 1, maxLength: 4 });

/** Each does one thing to the world. `n` picks who, and `flag` a variation. */
const actions = {
  ...faults,
  applicationComes(world, n, _, ask) {
    const id = `app${n}`;
    if (world.applications.has(id)) return;
    if (world.beatApplication(world.addApplication(id, ask))?._tag === "News")
      expect(world.store.has(`job.${id}`)).toBe(true);
  },
  applicationEnds(world, n, flag) {
    const id = pick(world.applications.keys(), n);
    if (id && flag) world.call((master) => master.kill(id));
    else if (id) world.call((master) => master.request({ _tag: "SignOff", id }));
  },
  driverComes(world, n, supervise) {
    if (world.submit(`driver${n}`, { supervise })?.accepted) expect(world.store.has(`job.driver${n}`)).toBe(true);
  },
  driverKilled: (world, n) => world.call((master) => master.kill(`driver${n}`)),
  containerEnds(world, n, flag) {
    const container = pick(world.running(), n);
    if (container) container.exit = { outcome: flag ? "failed" : "finished", reason: "" };
  },
};
const names = [...Object.keys(actions), "workerBeats", "workerBeats", "allBeat", "allBeat", "applicationComes"];
const history = fc.array(fc.tuple(fc.constantFrom(...names), fc.nat(11), fc.boolean(), asks), {
  maxLength: 80,
  size: "max",
});

function checkSafety(world, starts) {
  const { nodes, jobs } = world.master.status();
  for (const worker of world.workers.values()) {
    const specs = world.running(undefined, [worker]).map(({ spec }) => spec);
    expect(sum(specs.map((spec) => spec.cores))).toBeLessThanOrEqual(worker.info.cores);
    expect(sum(specs.map((spec) => spec.memoryBytes))).toBeLessThanOrEqual(worker.info.memoryBytes);
    for (const { id, ownerId, cores } of specs) {
      expect(cores).toBe(world.applications.get(ownerId)?.description.executorCores ?? cores);
      if (ownerId.startsWith("driver")) starts.set(ownerId, (starts.get(ownerId) ?? new Set()).add(id));
    }
  }
  for (const node of nodes) expect(world.store.has(`worker.${node.id}`)).toBe(true);
  for (const { id, cores } of jobs)
    expect(cores).toBeLessThanOrEqual(world.applications.get(id)?.description.maxCores ?? Infinity);
  for (const record of world.store.values()) {
    if (record._tag === "Driver" && !record.submission.supervise)
      expect(starts.get(record.submission.driverId)?.size ?? 0).toBeLessThan(2);
  }
  // A leader that is still recovering has ordered nothing, and its orders bear its term.
  const ordered = world.running().filter(({ spec }) => spec.id.startsWith(`container-${world.term.toString(36)}-`));
  if (world.master.recovering) expect(ordered).toEqual([]);
}

function checkSettled(world) {
  const { nodes, jobs } = world.master.status();
  expect(world.master.recovering).toBe(false);
  for (const node of nodes) {
    const running = world.running(undefined, [world.workers.get(node.id)]);
    expect([node.state, node.coresUsed]).toEqual(["alive", sum(running.map(({ spec }) => spec.cores))]);
  }
  expect(sum(jobs.map((job) => job.cores))).toBe(sum(nodes.map((node) => node.coresUsed)));
  const hasRoom = (cores, memory) =>
    nodes.some((n) => n.cores - n.coresUsed >= cores && n.memoryBytes - n.memoryUsedBytes >= memory);
  for (const job of jobs.filter(({ state }) => state === "waiting" || state === "running")) {
    expect(job.cores).toBe(sum(world.layout(job.id).flat()));
    const {
      maxCores = Infinity,
      executorCores = 1,
      executorMemoryBytes = GIB,
    } = world.applications.get(job.id)?.description ?? { maxCores: 1 };
    if (job.cores + executorCores <= maxCores) expect(hasRoom(executorCores, executorMemoryBytes)).toBe(false);
  }
}

test("under any faults nothing is oversubscribed, unsaved or run twice, and afterwards nothing is leaked or left waiting", async () => {
  const property = fc.property(sizes, history, fc.boolean(), (workers, steps, spreadOut) => {
    const world = new World({ spreadOut });
    const starts = new Map();
    for (const [index, [cores, gib]] of workers.entries()) world.addWorker(`w${index}`, cores, gib);
    for (const [name, ...parameters] of steps) {
      actions[name](world, ...parameters);
      checkSafety(world, starts);
    }
    world.crashAfter = undefined;
    world.wait(2 * TIMEOUT_MS);
    checkSafety(world, starts);
    checkSettled(world);
  });
  await fc.assert(property, RUNS);
});

test("drivers come first, and each application gets what it would if no later one existed, also after a failover", async () => {
  const run = (workers, applications, drivers, failOver) => {
    const world = new World();
    for (const [index, ask] of applications.entries())
      world.beatApplication(world.addApplication(`app${9 - index}`, ask));
    for (let index = 0; index < drivers; index++) world.submit(`driver${index}`);
    world.store = new Map([...world.store].reverse());
    if (failOver) world.failOver();
    world.settle();
    for (const [index, [cores, gib]] of workers.entries()) world.addWorker(`w${index}`, cores, gib);
    world.settle();
    return world;
  };
  const property = fc.property(
    sizes,
    fc.array(asks, { minLength: 1, maxLength: 4 }),
    fc.nat(3),
    (workers, applications, drivers) => {
      const all = run(workers, applications, drivers, true);
      for (let count = 0; count <= applications.length; count++) {
        const earlier = run(workers, applications.slice(0, count), drivers, false);
        for (const { id } of earlier.master.status().jobs) expect(all.layout(id)).toEqual(earlier.layout(id));
      }
    },
  );
  await fc.assert(property, { ...RUNS, numRuns: RUNS.numRuns / 2 });
});

test("spreading out keeps workers level, and otherwise each is filled before the next", async () => {
  const property = fc.property(
    fc.array(small(16), { maxLength: 6 }),
    small(60),
    maybe(small(4)),
    (free, cores, executorCores) => {
      const step = executorCores ?? 1;
      const rooms = free.map((cores) => ({ cores, memoryBytes: 100 }));
      const want = { cores, executors: Infinity, executorCores, executorMemoryBytes: 1 };
      const [spread, filled] = [true, false].map((spreadOut) => placeExecutors(want, rooms, spreadOut).map(sum));
      const whole = (count) => count - (count % step);
      expect([sum(spread), sum(filled)]).toEqual(Array(2).fill(Math.min(whole(cores), sum(free.map(whole)))));
      for (const [index, room] of free.entries()) {
        if (spread[index] < whole(room)) expect(Math.max(...spread) - spread[index]).toBeLessThanOrEqual(step);
        if (filled[index] < whole(room)) expect(sum(filled.slice(index + 1))).toBe(0);
      }
    },
  );
  await fc.assert(property, RUNS);
});

test("just the silent are dropped, with or without a failover: executors are reported lost, and supervised drivers start again", async () => {
  const members = fc.array(fc.record({ silent: fc.boolean(), supervise: fc.boolean() }), {
    minLength: 1,
    maxLength: 4,
  });
  const property = fc.property(members, fc.boolean(), (plan, failOver) => {
    const world = new World();
    for (const [index, { supervise }] of plan.entries()) {
      world.addWorker(`w${index}`, 2);
      world.settle();
      world.submit(`driver${index}`, { supervise });
    }
    const application = world.addApplication("app", { maxCores: plan.length });
    world.settle();
    const silent = [...world.workers.values()].filter((_, index) => plan[index].silent);
    const doomed = world.running("app", silent).map(({ spec }) => spec.id);
    for (const { info } of silent) world.workers.delete(info.id);
    const survivors = world.running();
    if (failOver) world.failOver();
    world.addWorker("spare", 8);
    world.wait(TIMEOUT_MS);
    expect(world.master.status().nodes).toHaveLength(plan.length + 1);
    expect(world.running()).toEqual(survivors);

    world.call((master) => master.tick(1));
    expect(world.master.status().nodes.map((node) => node.id)).toEqual([...world.workers.keys()]);
    // A new leader never learns of a silent worker's executors: their driver times them out itself.
    expect(world.beatApplication(application).lost.map((loss) => loss.containerId)).toEqual(failOver ? [] : doomed);
    world.settle();
    expect(world.running()).toEqual(expect.arrayContaining(survivors));
    expect(world.job("app").cores).toBe(plan.length);
    for (const [index, { silent, supervise }] of plan.entries()) {
      expect(world.running(`driver${index}`)).toHaveLength(silent && !supervise ? 0 : 1);
    }
  });
  await fc.assert(property, { ...RUNS, numRuns: RUNS.numRuns / 5 });
});

test("an application fails exactly when enough executors in a row have failed and none is connected", async () => {
  const steps = fc.array(fc.constantFrom("failed", "failed", "stopped", "connects", "disconnects"), {
    maxLength: 12,
    size: "max",
  });
  const property = fc.property(small(4), steps, (maxExecutorRetries, events) => {
    const world = new World({ maxExecutorRetries });
    world.addWorker("w", 1);
    const application = world.addApplication("app");
    let inARow = 0;
    for (const event of events) {
      world.wait(11_000);
      if (event === "connects") Object.assign(application, { connected: 1, registered: application.registered + 1 });
      else if (event === "disconnects") application.connected = 0;
      else world.running()[0].exit = { outcome: event, reason: "" };
      inARow = event === "connects" ? 0 : inARow + Number(event === "failed");
      world.settle();
      const shouldFail = inARow >= maxExecutorRetries && application.connected === 0;
      expect(world.job("app").state === "failed").toBe(shouldFail);
      if (shouldFail) return;
    }
  });
  await fc.assert(property, { ...RUNS, numRuns: RUNS.numRuns / 5 });
});
