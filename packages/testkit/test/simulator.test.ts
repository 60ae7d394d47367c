import { expect, test } from "bun:test";
import { defaultPolicy } from "@hibana/scheduler";
import * as fc from "fast-check";
import {
  arbitraries,
  checkPolicy,
  checkScheduler,
  commandsOf,
  ensure,
  eventsOf,
  InvariantViolation,
  invariants,
  simulate,
} from "../src/index.ts";

test("the invariants hold under random faults", () => checkScheduler({ runs: 3000 }));

test("they hold in larger applications too", () => {
  const scenarios = arbitraries.scenarios({
    datasets: arbitraries.dags(9),
    executors: arbitraries.clusters(8),
    jobs: arbitraries.jobs(8, 1500),
    faults: arbitraries.faultSchedules(20, 1500),
  });
  return checkScheduler({ scenarios, runs: 300, seed: 1 });
});

test("they hold when attempts race to commit", () =>
  checkScheduler({ scenarios: arbitraries.commitRaces(), runs: 300 }));

test("the default policy meets the contract", () => checkPolicy(defaultPolicy, { runs: 50 }));

test("the contract refuses a policy that is no ordering", async () => {
  await expect(checkPolicy({ compare: () => -1 })).rejects.toThrow();
});

const beyond = (field, margin, otherwise) => (a, b) =>
  Math.abs(a[field] - b[field]) > margin ? a[field] - b[field] : otherwise(a, b);

test.each([
  ["pending", 3, (a, b) => a.jobId - b.jobId],
  ["pending", 3, () => 0],
  ["pending", 500, (a, b) => a.stageId - b.stageId],
  ["running", 1, (a, b) => a.name.localeCompare(b.name)],
  ["waitingSince", 30_000, (a, b) => a.running - b.running],
])("the contract refuses a policy that goes by %s only beyond a margin of %d", async (field, margin, otherwise) => {
  const failure = await checkPolicy({ compare: beyond(field, margin, otherwise) }).catch((error) => error);
  expect(failure.cause.message).toContain("must be transitive");
});

test("a policy that throws is reported as a crash", async () => {
  const compare = () => {
    throw new Error("no opinion");
  };
  await expect(checkScheduler({ policy: { compare } })).rejects.toThrow(/^noCrash: Error: no opinion/);
});

test("a scenario always runs the same way", async () => {
  const same = fc.property(arbitraries.scenarios(), (scenario) => {
    expect(simulate(JSON.parse(JSON.stringify(scenario))).trace()).toEqual(simulate(scenario).trace());
  });
  await fc.assert(same, { seed: 2, numRuns: 100 });
});

test("random scenarios reach every kind of decision", async () => {
  const seen = new Set();
  for (const scenario of await fc.sample(arbitraries.scenarios(), { seed: 3, numRuns: 1500 })) {
    for (const step of simulate(scenario).observations.filter(({ _tag }) => _tag === "Step")) {
      for (const command of step.commands) seen.add(command.event?._tag ?? command._tag);
      for (const { error } of commandsOf(step, "EndJob")) seen.add(error?._tag);
      for (const { status, task } of eventsOf(step, "TaskEnded")) {
        seen
          .add(status)
          .add(task.locality)
          .add(task.speculative && "speculative");
      }
    }
  }
  const expected = [
    ...["Kill", "Recall", "DropBlocks", "ReleaseExecutors", "ExecutorExcluded", "speculative"],
    ...["TaskFailedError", "JobAbortedError", "JobCancelledError"],
    ...["failed", "fetchFailed", "commitDenied", "killed", "executorLost", "process", "node", "rack", "any"],
  ];
  expect(expected.filter((each) => !seen.has(each))).toEqual([]);
});

test("random scenarios bring every kind of fault on every kind of adapted stage while it runs", async () => {
  const [met, kinds] = [new Set(), new Set()];
  for (const scenario of await fc.sample(arbitraries.scenarios(), { seed: 4, numRuns: 2000 })) {
    const running = new Map();
    for (const seen of simulate(scenario, { invariants: [invariants.correctResults] }).observations) {
      if (seen._tag === "FaultBegan") {
        kinds.add(seen.fault.kind);
        for (const { operation } of [...running.values()].flat()) met.add(`${operation} ${seen.fault.kind}`);
      }
      if (seen._tag !== "Step") continue;
      for (const { stageId } of eventsOf(seen, "StageEnded")) running.delete(stageId);
      for (const { stage } of eventsOf(seen, "StageSubmitted")) running.set(stage.stageId, stage.rdds);
    }
  }
  const expected = ["split", "broadcast", "merge", "merged"].flatMap((form) =>
    [...kinds].map((kind) => `${form} ${kind}`),
  );
  expect(kinds.size).toBe(11);
  expect(expected.filter((each) => !met.has(each))).toEqual([]);
});

test("a failure shrinks, shows its trace and replays", async () => {
  const noRetries = {
    name: "noRetries",
    watch: () => ({
      afterStep: (step) =>
        ensure(!eventsOf(step, "TaskEnded").some(({ status }) => status === "failed"), () => "a task failed"),
    }),
  };
  const error = await checkScheduler({ invariants: [noRetries] }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InvariantViolation);
  expect(error.scenario.faults).toMatchObject([{ kind: "failTasks", count: 1 }]);
  expect(error.scenario.jobs).toHaveLength(1);
  expect(error.message).toMatch(/^noRetries: a task failed[\s\S]*FAULT failTasks[\s\S]*reports task \d+ Failed/);
  expect(simulate(error.scenario, { invariants: [noRetries] }).violation).toEqual(error.violation);
  const again = await checkScheduler({ invariants: [noRetries], ...error.replay }).catch((thrown) => thrown);
  expect(again.scenario).toEqual(error.scenario);
});

test("a scenario that cannot be built is an error, not a violation", () => {
  const scenario = { datasets: [{ kind: "map", parent: 0 }], jobs: [], executors: [] };
  expect(() => simulate(scenario)).toThrow("first dataset must be a source");
});

test("the example's first policy starves a job, and its second passes", async () => {
  const output = await Bun.$`${process.execPath} ${import.meta.dir}/../../../examples/custom-policy.ts`.text();
  expect(output).toMatch(
    /^shortestFirst fails.\n\nnoStarvation: [\s\S]*Replay with[\s\S]*shortestFirstWithAging passes.\n$/,
  );
});
