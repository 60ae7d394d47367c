import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { faults, GIB, isWithinBounds, pick, sum, TIMEOUT_MS, workerIsReplaced } from "../../cluster/test/world.ts";
import { QueueTree } from "../src/queues.ts";
import { GRACE_MS, MIB, queues, World } from "./world.ts";

const RUNS = { seed: 30, numRuns: Number(process.env.RUNS ?? 200) };
const small = (max) => fc.integer({ min: 1, max });
const LEAVES = ["a.x", "a.y", "b"];

/** Queue a has two leaves and queue b is one. */
const layouts = fc
  .tuple(fc.nat(10), fc.nat(10), fc.array(fc.nat(20), { minLength: 4, maxLength: 4 }))
  .map(([a, x, extra]) => {
    const capacity = { a: 10 * a, b: 100 - 10 * a, "a.x": 10 * x, "a.y": 100 - 10 * x };
    const maximums = Object.entries(capacity).map(([path, share], index) => [
      path,
      Math.min(100, share + 10 * extra[index]),
    ]);
    return queues(capacity, Object.fromEntries(maximums));
  });

const asks = fc.record({
  queue: fc.constantFrom(...LEAVES),
  executors: fc.nat(5),
  cores: small(3),
  memoryBytes: small(3000).map((n) => n * MIB),
});

const actions = {
  ...faults,
  workerIsReplaced,
  applicationComes: (world, n, _, ask) =>
    world.applications.has(`app${n}`) || world.beatApplication(world.addApplication(`app${n}`, ask)),
  applicationBeats: (world, n, loseReply) =>
    world.applications.size && world.beatApplication(pick(world.applications.values(), n), { loseReply }),
  wishesChange: (world, n, _, { executors }) =>
    Object.assign(pick(world.applications.values(), n)?.wishes ?? {}, { executors }),
  applicationEnds(world, n, flag) {
    const id = pick(world.applications.keys(), n);
    if (id) world.call((master) => (flag ? master.kill(id) : master.request({ _tag: "SignOff", id })));
  },
  driverComes: (world, n) => world.submit(`driver${n}`, { conf: { "yarn.queue": "b" } }),
  containerEnds(world, n, flag) {
    const container = pick(world.running(), n);
    if (container) container.exit = { outcome: flag ? "failed" : "stopped", reason: "" };
  },
  muchHappens: (world) => world.run(),
};
const names = [...Object.keys(actions), "workerBeats", "allBeat", "allBeat", "applicationComes", "applicationComes"];
const history = fc.array(fc.tuple(fc.constantFrom(...names), fc.nat(11), fc.boolean(), asks), {
  maxLength: 60,
  size: "max",
});

test("under any faults no node is oversubscribed and no driver runs too often, and afterwards nothing is leaked", async () => {
  const sizes = fc.array(fc.tuple(small(6), small(8)), { minLength: 1, maxLength: 4 });
  const property = fc.property(sizes, layouts, history, (nodes, layout, steps) => {
    const world = new World(layout);
    const attempts = new Map();
    for (const [index, [cores, gib]] of nodes.entries()) world.addWorker(`w${index}`, cores, gib);
    for (const [name, ...parameters] of steps) {
      actions[name](world, ...parameters);
      expect(isWithinBounds(world)).toBe(true);
      for (const { spec } of world.running()) {
        expect(spec.memoryBytes % (128 * MIB)).toBe(0);
        if (spec.launch._tag === "Driver")
          attempts.set(spec.ownerId, (attempts.get(spec.ownerId) ?? new Set()).add(spec.id));
      }
    }
    for (const containers of attempts.values()) expect(containers.size).toBeLessThanOrEqual(2);

    world.crashAfter = undefined;
    world.run(2 * TIMEOUT_MS + GRACE_MS);
    const { nodes: shown, jobs } = world.master.status();
    for (const { id, memoryUsedBytes } of shown)
      expect(memoryUsedBytes).toBe(
        sum(world.running(undefined, [world.workers.get(id)]).map(({ spec }) => spec.memoryBytes)),
      );
    for (const { id, cores } of jobs) {
      expect(cores).toBe(sum(world.layout(id).flat()));
      expect(world.masters(id).length).toBeLessThanOrEqual(1);
      // Every container is a master's or runs an executor: no grant is left lying.
      expect(world.running(id).length).toBe(world.masters(id).length + world.executors(id).length);
    }
    for (const { id } of jobs) world.call((master) => master.kill(id));
    world.settle();
    expect(world.running()).toEqual([]);
    expect(world.master.status().nodes.filter((node) => node.coresUsed + node.memoryUsedBytes > 0)).toEqual([]);
    const [{ columns, rows }] = world.master.status().tables;
    expect(rows.filter((row) => row[columns.indexOf("MiB")] !== 0)).toEqual([]);
  });
  await fc.assert(property, RUNS);
}, 120_000);

test("whoever comes first, each queue gets its guarantee and borrows up to its maximum, and only borrowers are preempted", async () => {
  const arrivals = fc.array(fc.tuple(fc.constantFrom(...LEAVES), small(16)), { minLength: 1, maxLength: 4 });
  const property = fc.property(
    fc.array(small(5), { minLength: 1, maxLength: 4 }),
    layouts,
    arrivals,
    (cores, layout, applications) => {
      const world = new World(layout);
      const tree = new QueueTree(layout.queues);
      const total = sum(cores);
      const members = (queue) =>
        [...world.applications.values()].filter(({ description }) =>
          tree.find(description.queue).lineage.includes(queue),
        );
      const used = (queue) => sum(members(queue).map(({ description }) => world.executors(description.id).length));
      const wanted = (queue) => sum(members(queue).map(({ wishes }) => wishes.executors));
      const whole = (share) => Math.floor(share * total + 1e-6);
      for (const [index, size] of cores.entries()) world.addWorker(`w${index}`, size, 4096);

      for (const [index, [queue, executors]] of applications.entries()) {
        const before = tree.leaves.map(used);
        world.addApplication(`app${index}`, { queue, executors });
        world.run(GRACE_MS + 1500);
        for (const [position, leaf] of tree.leaves.entries()) {
          expect(used(leaf)).toBeGreaterThanOrEqual(Math.min(wanted(leaf), whole(leaf.guarantee)));
          if (before[position] <= leaf.guarantee * total) expect(used(leaf)).toBeGreaterThanOrEqual(before[position]);
          const isCapped = leaf.lineage.some((queue) => used(queue) >= whole(queue.maximum));
          expect(used(leaf) === wanted(leaf) || isCapped).toBe(true);
        }
        for (const queue of tree.all) expect(used(queue)).toBeLessThanOrEqual(whole(queue.maximum));
      }
      const preempted = world.preempted.size;
      world.run(2 * GRACE_MS);
      expect(world.preempted.size).toBe(preempted);
    },
  );
  await fc.assert(property, RUNS);
}, 120_000);

test("with containers of any size, maximums hold, a queue within its guarantee loses nothing, and preemption ends", async () => {
  const sizes = fc.array(fc.tuple(small(6), small(8)), { minLength: 1, maxLength: 4 });
  const property = fc.property(
    sizes,
    layouts,
    fc.array(asks, { maxLength: 5, size: "max" }),
    (nodes, layout, arrivals) => {
      const world = new World(layout);
      const tree = new QueueTree(layout.queues);
      const workers = nodes.map(([cores, gib], index) => world.addWorker(`w${index}`, cores, gib).info);
      const heldBy = (queue) =>
        world.running().filter(({ spec }) => tree.find(arrivals[spec.ownerId].queue).lineage.includes(queue));
      const part = (queue, resource) =>
        sum(heldBy(queue).map(({ spec }) => spec[resource])) / sum(workers.map((worker) => worker[resource]));
      const share = (queue) => Math.max(part(queue, "cores"), part(queue, "memoryBytes"));
      world.settle();
      for (const [index, ask] of arrivals.entries()) {
        const others = tree.leaves.filter((leaf) => leaf.path !== ask.queue);
        const safe = others.filter((leaf) => share(leaf) <= leaf.guarantee).map((leaf) => [leaf, share(leaf)]);
        world.addApplication(String(index), ask);
        world.run(2 * GRACE_MS + 2000);
        for (const queue of tree.all) expect(share(queue)).toBeLessThanOrEqual(queue.maximum + 1e-6);
        for (const [leaf, before] of safe) expect(share(leaf)).toBeGreaterThanOrEqual(before);
      }
      world.run(4 * GRACE_MS);
      const preempted = world.preempted.size;
      world.run(4 * GRACE_MS);
      expect(world.preempted.size).toBe(preempted);
    },
  );
  await fc.assert(property, { ...RUNS, numRuns: RUNS.numRuns / 2 });
}, 120_000);

test("an application gets exactly its target, however many replies are lost", async () => {
  const property = fc.property(
    fc.array(fc.tuple(fc.nat(2), fc.boolean()), { maxLength: 80, size: "max" }),
    small(6),
    (steps, executors) => {
      const world = new World();
      const nodes = [world.addWorker("w0", 8), world.addWorker("w1", 8)];
      const application = world.addApplication("app", { executors, memoryBytes: GIB });
      for (const [who, loseReply] of steps) {
        if (who === 2) world.beatApplication(application, { loseReply });
        else world.beatWorker(nodes[who], { loseReply });
        expect(world.master.status().jobs[0]?.cores ?? 0).toBeLessThanOrEqual(executors);
      }
      world.run();
      expect(world.executors("app").length).toBe(executors);
    },
  );
  await fc.assert(property, RUNS);
});
