import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { faults, GIB, isWithinBounds, pick, sum, TIMEOUT_MS, workerIsReplaced } from "../../cluster/test/world.ts";
import { FineFramework } from "../src/fine.ts";
import { Puppet, REFUSE_MS, World } from "./world.ts";

const RUNS = { seed: 33, numRuns: Number(process.env.RUNS ?? 200) };
const small = (max) => fc.integer({ min: 1, max });
const sizes = fc.array(fc.tuple(small(6), small(6)), { minLength: 1, maxLength: 4 });

const asks = fc.record({
  fine: fc.boolean(),
  pending: fc.nat(12),
  maxCores: fc.constantFrom(1, 3, Infinity),
  executorCores: fc.constantFrom(undefined, 1, 2),
  standingCores: fc.constantFrom(0, 0, 1),
});

const withApplication =
  (act) =>
  (world, n, ...rest) =>
    world.applications.size && act(world, pick(world.applications.values(), n), n, ...rest);

const actions = {
  ...faults,
  workerIsReplaced,
  applicationComes(world, n, _, ask) {
    const largest = Math.max(...Array.from(world.workers.values(), ({ info }) => info.cores));
    const executorCores = ask.executorCores && Math.min(ask.executorCores, ask.maxCores, largest);
    world.beatApplication(world.addApplication(`app${n}`, { ...ask, executorCores }));
  },
  applicationBeats: withApplication((world, application, n, flag) =>
    world.beatApplication(application, { loseCall: flag && n % 2 === 0, loseReply: flag }),
  ),
  tasksEnd: withApplication((world, application) => world.finishTasks(application)),
  tasksCome: withApplication((_, application, n) => Object.assign(application, { pending: n })),
  applicationEnds: withApplication((world, { id }) => {
    world.applications.delete(id);
    // The command line asks until a master answers.
    while (!world.call((master) => master.kill(id)));
  }),
  driverComes: (world, n) => world.submit(`driver${n}`),
  executorEnds(world, n) {
    const container = pick(world.executors(), n);
    if (container) container.exit = { outcome: "stopped", reason: "" };
  },
};
const names = [
  ...Object.keys(actions),
  "workerBeats",
  "allBeat",
  "allBeat",
  "allBeat",
  "applicationComes",
  "applicationBeats",
];
const history = fc.array(fc.tuple(fc.constantFrom(...names), fc.nat(11), fc.boolean(), asks), {
  maxLength: 80,
  size: "max",
});

test("under any faults no agent is oversubscribed, and afterwards every task can run and nothing is leaked", async () => {
  const property = fc.property(sizes, history, (agents, steps) => {
    const world = new World();
    const seen = new Set();
    for (const [index, [cores, gib]] of agents.entries()) world.addWorker(`w${index}`, cores, gib);
    for (const [name, n, ...parameters] of steps) {
      // An application's id is never used again.
      if (name === "applicationComes" && seen.has(n)) continue;
      if (name === "applicationComes") seen.add(n);
      actions[name](world, n, ...parameters);
      expect(isWithinBounds(world)).toBe(true);
    }
    world.crashAfter = undefined;
    world.wait(2 * TIMEOUT_MS + REFUSE_MS);
    world.settle(8);
    for (const { id, cores } of world.master.status().jobs) expect(cores).toBe(world.cores(id));

    // Each application in turn is left to finish, and then goes.
    const jobs = () => world.master.status().jobs.filter(({ state }) => state === "running" || state === "waiting");
    for (const { id, kind } of jobs()) if (kind === "driver") world.call((master) => master.kill(id));
    while (world.applications.size > 0) {
      world.work(20);
      const isDone = ({ pending, executors }) =>
        pending + sum(Array.from(executors.values(), ({ tasks }) => tasks.length)) === 0;
      const finished = [...world.applications.values()].filter(isDone);
      expect(finished).not.toEqual([]);
      for (const { id, framework } of finished) {
        if (framework instanceof FineFramework) expect(world.running(id)).toEqual(world.executors(id));
        world.ask({ _tag: "SignOff", id });
        world.applications.delete(id);
      }
    }
    world.wait(2 * TIMEOUT_MS);
    expect(world.running()).toEqual([]);
    expect(world.master.status().nodes.filter((node) => node.coresUsed + node.memoryUsedBytes > 0)).toEqual([]);
    const { offers } = new Puppet(world, "last").call();
    expect(sum(offers.map(({ cores }) => cores))).toBe(sum(agents.map(([cores]) => cores)));
  });
  await fc.assert(property, RUNS);
}, 120_000);

test("offered and used never exceed an agent, and no offer is used twice, by anyone or under any leader", async () => {
  const moves = fc.array(
    fc.tuple(
      fc.constantFrom("accept", "accept", "accept", "decline", "tick", "failOver"),
      fc.nat(2),
      fc.nat(3),
      small(3),
    ),
    { maxLength: 50, size: "max" },
  );
  const property = fc.property(sizes, moves, (agents, steps) => {
    const world = new World();
    for (const [index, [cores, gib]] of agents.entries()) world.addWorker(`w${index}`, cores, gib);
    const puppets = [0, 1, 2].map((index) => new Puppet(world, `f${index}`));
    const everOffered = new Map();
    const offerOfTask = new Map();
    for (const [move, who, age, cores] of steps) {
      world.settle(2);
      const standing = puppets.flatMap((puppet) => puppet.call().offers.map((offer) => ({ ...offer, puppet })));
      for (const offer of standing) everOffered.set(offer.id, offer);
      for (const { id, cores, coresUsed, memoryBytes, memoryUsedBytes } of world.master.status().nodes) {
        const offered = standing.filter(({ agentId }) => agentId === id);
        expect(coresUsed + sum(offered.map((offer) => offer.cores))).toBeLessThanOrEqual(cores);
        expect(memoryUsedBytes + sum(offered.map((offer) => offer.memoryBytes))).toBeLessThanOrEqual(memoryBytes);
      }
      const offer = [...everOffered.values()].at(-1 - age);
      const puppet = who === 0 ? puppets[0] : offer?.puppet;
      if (move === "tick") world.call((master) => master.tick(300));
      else if (move === "failOver") world.failOver();
      else if (offer && move === "decline") puppet.decline(offer, 400);
      else if (offer) {
        const isValid = puppet === offer.puppet && standing.some(({ id }) => id === offer.id) && cores <= offer.cores;
        const { updates } = puppet.accept(offer, { cores, memoryBytes: 1 });
        const taskId = puppet.tasks.at(-1);
        expect(updates.some((update) => update.taskId === taskId && update.state === "dropped")).toBe(!isValid);
        offerOfTask.set(taskId, offer.id);
      }
    }
    world.settle();
    const used = world.running().map(({ spec }) => offerOfTask.get(spec.id));
    expect(new Set(used).size).toBe(used.length);
    expect(isWithinBounds(world)).toBe(true);
  });
  await fc.assert(property, RUNS);
}, 120_000);

test("each offer goes to the framework with the smallest weighted dominant share that can still use one", async () => {
  const demands = fc.array(fc.record({ cores: small(3), gib: small(4), weight: small(3) }), {
    minLength: 2,
    maxLength: 4,
  });
  const property = fc.property(small(40), small(60), demands, (cores, gib, wants) => {
    const world = new World({ weights: new Map(wants.map(({ weight }, index) => [`r${index}`, weight])) });
    const puppets = wants.map((want, index) =>
      Object.assign(new Puppet(world, `f${index}`, { role: `r${index}` }), { want }),
    );
    const share = ({ tasks, want }) => (tasks.length * Math.max(want.cores / cores, want.gib / gib)) / want.weight;
    for (const puppet of puppets) puppet.call();
    world.addWorker("w", cores, gib);
    world.settle();
    for (const hungry = new Set(puppets); hungry.size > 0; ) {
      const [[puppet, offer] = []] = puppets.flatMap((each) => each.call().offers.map((offer) => [each, offer]));
      if (!offer) break;
      expect(share(puppet)).toBeCloseTo(Math.min(...[...hungry].map(share)), 8);
      const size = { cores: puppet.want.cores, memoryBytes: puppet.want.gib * GIB };
      if (size.cores <= offer.cores && size.memoryBytes <= offer.memoryBytes) puppet.accept(offer, size);
      else if (hungry.delete(puppet)) puppet.decline(offer, REFUSE_MS);
    }
    const [node] = world.master.status().nodes;
    for (const want of wants)
      expect(node.coresUsed + want.cores > cores || node.memoryUsedBytes + want.gib * GIB > node.memoryBytes).toBe(
        true,
      );
  });
  await fc.assert(property, RUNS);
}, 120_000);

test("busy fine-grained applications reach their weighted shares, and no task ever runs without a core", async () => {
  const weightLists = fc.array(small(3), { minLength: 1, maxLength: 3 });
  const property = fc.property(fc.array(small(6), { minLength: 1, maxLength: 3 }), weightLists, (cores, weights) => {
    const world = new World({ weights: new Map(weights.map((weight, index) => [`r${index}`, weight])) });
    for (const [index, size] of cores.entries()) world.addWorker(`w${index}`, size, 1_000_000);
    for (const index of weights.keys()) {
      world.addApplication(`app${index}`, { fine: true, pending: 10_000, role: `r${index}` });
      for (let round = 0; round < 16; round++) {
        world.work(1);
        for (const { id, executors } of world.applications.values()) {
          for (const { tasks, threads } of executors.values()) expect(tasks.length).toBeLessThanOrEqual(threads);
          expect(sum(Array.from(executors.values(), ({ threads }) => threads))).toBeLessThanOrEqual(world.cores(id));
        }
      }
    }
    world.settle(8);
    const held = weights.map((_, index) => world.cores(`app${index}`));
    expect(sum(held)).toBe(sum(cores));
    // No core goes on changing hands.
    const launches = () => sum(Array.from(world.workers.values(), ({ launched }) => launched.size));
    const settled = launches();
    world.work(4);
    expect(launches()).toBe(settled);
    // Nobody is poorer than another would be with one core less.
    for (const rich of weights.keys())
      for (const poor of weights.keys())
        expect(held[poor] / weights[poor]).toBeGreaterThanOrEqual((held[rich] - 1) / weights[rich] - 1e-3);
  });
  await fc.assert(property, { ...RUNS, numRuns: RUNS.numRuns / 2 });
}, 120_000);

test("busy fine-grained applications make room for an executor of several cores that is within its share", async () => {
  const property = fc.property(
    fc.array(small(4), { maxLength: 2 }),
    small(3),
    small(4),
    (others, busy, executorCores) => {
      const world = new World();
      // Wherever it goes, no busy application is left with less than the newcomer has.
      for (const [index, size] of [...others, ...Array(busy + 1).fill(executorCores)].entries())
        world.addWorker(`w${index}`, size, 1_000_000);
      for (let index = 0; index < busy; index++) world.addApplication(`busy${index}`, { fine: true, pending: 10_000 });
      world.work(12);
      world.addApplication("wide", { executorCores, maxExecutors: 1 });
      world.work(16);
      expect(world.cores("wide")).toBe(executorCores);
      expect(world.master.status().nodes.filter((node) => node.coresUsed < node.cores)).toEqual([]);
    },
  );
  await fc.assert(property, { ...RUNS, numRuns: RUNS.numRuns / 4 });
}, 120_000);
