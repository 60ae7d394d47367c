import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { limitsFor, MemoryBudget } from "../src/memory/budget.ts";

const BUDGET = 1000;
const sum = (holdings) => holdings.reduce((total, { bytes }) => total + bytes, 0);
const isKind = (kind) => (holding) => holding.tenant.kind === kind;

const bytes = fc.oneof(fc.integer({ min: 1, max: 120 }), fc.integer({ min: 1, max: 1100 }));
const tenant = fc.record({ kind: fc.constantFrom("cache", "cache", "shuffle"), id: fc.nat(2) });
const action = fc.oneof(
  { weight: 5, arbitrary: fc.record({ do: fc.constant("store"), tenant, bytes }) },
  { weight: 3, arbitrary: fc.record({ do: fc.constantFrom("acquire", "acquire", "release"), task: fc.nat(3), bytes }) },
  { weight: 1, arbitrary: fc.record({ do: fc.constant("end"), task: fc.nat(3) }) },
  { weight: 4, arbitrary: fc.record({ do: fc.constantFrom("pin", "unpin", "use", "free"), pick: fc.nat() }) },
);

/** Plays actions on a ledger, beside a plain list of holdings in order of use, and shows each request to `check`. */
function play(actions, limits, check) {
  const ledger = new MemoryBudget(limits);
  const tasks = new Map();
  let holdings = [];
  const free = (holding) => {
    ledger.resize(holding, 0);
    holdings = holdings.filter((other) => other !== holding);
  };
  const unpin = (holding) => {
    ledger.pin(holding, -1);
    holdings = [...holdings.filter((other) => other !== holding), holding];
  };
  for (const step of actions) {
    const picked = holdings[step.pick % holdings.length];
    const execution = [...tasks.values()].reduce((a, b) => a + b, 0);
    expect(ledger.executionBytes).toBe(execution);
    expect(ledger.stored.cache + ledger.stored.shuffle).toBe(sum(holdings));
    expect(sum(holdings) + execution).toBeLessThanOrEqual(BUDGET);
    expect(sum(holdings)).toBeLessThanOrEqual(limits.storageLimit);
    expect(execution).toBeLessThanOrEqual(limits.executionLimit);
    if (step.do === "store") {
      const victims = ledger.planStorage(step.tenant, step.bytes);
      check({ ...step, victims, holdings, execution });
      victims?.forEach(free);
      if (!victims) continue;
      holdings.push({ tenant: step.tenant, bytes: 0, pins: 0 });
      ledger.resize(holdings.at(-1), step.bytes);
    } else if (step.do === "acquire") {
      if (!tasks.has(step.task)) ledger.startTask(step.task);
      tasks.set(step.task, tasks.get(step.task) ?? 0);
      const victims = ledger.planExecution(step.task, step.bytes);
      check({ ...step, victims, holdings, execution, tasks });
      victims?.forEach(free);
      if (!victims) continue;
      ledger.charge(step.task, step.bytes);
      tasks.set(step.task, tasks.get(step.task) + step.bytes);
    } else if (step.do === "release" && tasks.has(step.task)) {
      ledger.charge(step.task, -step.bytes);
      tasks.set(step.task, Math.max(0, tasks.get(step.task) - step.bytes));
    } else if (step.do === "end") {
      ledger.endTask(step.task);
      tasks.delete(step.task);
    } else if (picked) {
      if (step.do === "pin" || step.do === "use") ledger.pin(picked, 1);
      if (step.do === "use" || (step.do === "unpin" && picked.pins > 0)) unpin(picked);
      if (step.do === "free" && picked.pins === 0) free(picked);
    }
  }
}

/** `check` returns true for a request that its rule says something about. */
async function holds(check) {
  let relevant = 0;
  const limits = fc.boolean().map((canReturnPages) => limitsFor(BUDGET, 0.5, 4, canReturnPages));
  const warmUp = fc
    .nat(12)
    .map((count) => Array(count).fill({ do: "store", tenant: { kind: "cache", id: 0 }, bytes: 60 }));
  const actions = fc.array(action, { maxLength: 60, size: "max" });
  const property = fc.property(warmUp, actions, limits, (first, rest, limits) =>
    play([...first, ...rest], limits, (request) => {
      if (check(request, limits)) relevant++;
    }),
  );
  await fc.assert(property, { seed: 21, numRuns: 500 });
  expect(relevant).toBeGreaterThan(10);
}

const candidatesFor = ({ tenant, holdings }) => {
  const open = holdings.filter((h) => h.pins === 0 && (h.tenant.kind !== tenant?.kind || h.tenant.id !== tenant.id));
  return [...open.filter(isKind("shuffle")), ...(tenant?.kind === "shuffle" ? [] : open.filter(isKind("cache")))];
};

test("evicts the least recently used, never a block in use or of the same dataset", () =>
  holds((request) => {
    if (!request.victims?.length) return false;
    const order = (holdings) => holdings.map((holding) => request.holdings.indexOf(holding));
    expect(order(request.victims)).toEqual(order(candidatesFor(request).slice(0, request.victims.length)));
    return true;
  }));

test("evicts no more than it must for a block, and refuses only when every candidate together is too little", () =>
  holds((request, { storageLimit }) => {
    if (request.tenant?.kind !== "cache") return false;
    const fitsWithout = (gone) =>
      sum(request.holdings) - sum(gone) + request.bytes <= Math.min(storageLimit, BUDGET - request.execution);
    expect(request.victims !== undefined).toBe(fitsWithout(candidatesFor(request)));
    if (request.victims?.length) expect(fitsWithout(request.victims.slice(0, -1))).toBe(false);
    return true;
  }));

test("execution evicts cached blocks, but only down to the protected region", () =>
  holds(({ task, victims, holdings }, { protectedBytes }) => {
    if (task === undefined || !victims?.some(isKind("cache"))) return false;
    const left = sum(holdings.filter(isKind("cache"))) - sum(victims.filter(isKind("cache")));
    expect(left).toBeGreaterThanOrEqual(protectedBytes);
    return true;
  }));

test("no task gets more than an even share", () =>
  holds(({ task, tasks, bytes, victims }) => {
    if (task === undefined || !victims) return false;
    expect(tasks.get(task) + bytes).toBeLessThanOrEqual(BUDGET / tasks.size);
    return true;
  }));

test("tasks that come late get half an even share, however greedy the earlier ones were", async () => {
  const property = fc.property(fc.integer({ min: 1, max: 16 }), (cores) => {
    const ledger = new MemoryBudget(limitsFor(3200, 0.5, cores, true));
    for (let task = 0; task < cores; task++) {
      ledger.startTask(task);
      while (ledger.planExecution(task, 1)) ledger.charge(task, 1);
      expect(ledger.heldBy(task)).toBeGreaterThanOrEqual(Math.floor(3200 / cores / 2));
    }
    expect(ledger.heldBy(0)).toBeGreaterThan(1600);
  });
  await fc.assert(property, { seed: 21, numRuns: 30 });
});
