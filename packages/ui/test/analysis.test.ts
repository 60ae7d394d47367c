import { expect, test } from "bun:test";
import { makeSettings } from "@hibana/core";
import { emptyMetrics } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as fc from "fast-check";
import { allTasks, findingsOf } from "../src/model/analysis.ts";
import { timelineOf } from "../src/model/timeline.ts";
import { Tracker } from "../src/model/tracker.ts";
import { progressLines } from "../src/terminal/progress.ts";
import { pageOfTasks, taskTable } from "../src/web/pages/tasks.ts";

/** A running stage in which these tasks have ended. */
async function stageWith(tasks, numTasks = tasks.length, rdds = []) {
  const tracker = new Tracker({ id: "a", name: "a" }, Effect.runSync(makeSettings({ "ui.enabled": true })), 0);
  const place = { operation: "count", callSite: "job.ts:1", time: 0 };
  const stage = { ...place, stageId: 0, numPartitions: numTasks, parentIds: [], rdds };
  tracker.hear({ _tag: "ExecutorAdded", executor: { id: "0", cores: 2 }, time: 0 });
  tracker.hear({ _tag: "JobStarted", jobId: 0, stages: [stage], ...place });
  tracker.hear({ _tag: "StageSubmitted", stage, stageAttempt: 0, jobIds: [0], pool: "default", numTasks, time: 0 });
  for (const [taskId, { start = 0, executorId = "0", ...measured }] of tasks.entries()) {
    const task = { taskId, partition: taskId, stageId: 0, stageAttempt: 0, executorId, startTime: start };
    const metrics = { ...emptyMetrics(), ...measured };
    tracker.hear({ _tag: "TaskStarted", task, time: start });
    tracker.hear({ _tag: "TaskEnded", task, status: "succeeded", metrics, time: start + metrics.runMs });
  }
  const run = tracker.settle(0);
  const summary = run.stages.get("0.0");
  return { run, summary, table: await allTasks(run, summary) };
}

const usual = Array.from({ length: 9 }, () => ({ runMs: 1000, shuffleReadRecords: 50_000 }));
const slow = { runMs: 9000, shuffleReadRecords: 50_000, executorId: "7" };

test.each([
  ["even tasks", usual, []],
  ["a thread that is warming up", [{ runMs: 300 }, { runMs: 2 }, { runMs: 2 }], []],
  [
    "more records",
    [...usual, { runMs: 9000, shuffleReadRecords: 600_000 }],
    [/^Partition 9 is skewed: it read 600,000 records, 12 times the median of 50,000, and took 9 s\..*keys/],
  ],
  [
    "a slow task",
    [...usual, slow],
    [/^Partition 9 is a straggler: it took 9 s on executor 7, against a median of 1 s/],
  ],
  ["a slow executor", [...usual, slow, slow, slow], [/3 tasks took over 3 s.*All the slow tasks ran on executor 7/]],
  ["spill", [{ runMs: 5, spilledBytes: 3 << 20 }], [/spilled 3 MiB/]],
  ["slow fetches", [{ runMs: 2000, fetchWaitMs: 1000 }], [/50% of their time/]],
])("findings for %s", async (_, tasks, expected) => {
  const { summary, table } = await stageWith(tasks);
  const said = findingsOf(summary, table).map(({ text, advice }) => `${text} ${advice}`);
  expect(said).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test.each([
  ["groupByKey", "Combine before the shuffle"],
  ["leftOuterJoin", "partition is split if"],
])("the advice on a skewed %s suits it", async (operation, advice) => {
  const tasks = [...usual, { runMs: 9000, shuffleReadRecords: 600_000 }];
  const { summary, table } = await stageWith(tasks, tasks.length, [{ id: 1, operation, callSite: "job.ts:1" }]);
  expect(findingsOf(summary, table)[0].advice).toContain(advice);
});

test("a timeline holds every task once, on no more lanes than cores, and no two bars of a lane overlap", async () => {
  const task = fc.record({ start: fc.nat(5000), runMs: fc.nat(40), executorId: fc.constantFrom("0", "1") });
  const property = fc.asyncProperty(fc.array(task, { maxLength: 400, size: "max" }), async (tasks) => {
    const { run, summary, table } = await stageWith(tasks);
    for (const { id, lanes } of timelineOf(run, summary, table).executors) {
      if (id === "0") expect(lanes.length).toBeLessThanOrEqual(2);
      const own = tasks.filter(({ executorId }) => executorId === id);
      expect(lanes.flat().reduce((sum, bar) => sum + bar.tasks, 0)).toBe(own.length);
      expect(lanes.every((bars) => bars.every((bar, i) => i === 0 || bar.start >= bars[i - 1].end))).toBe(true);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test("a timeline of 100,000 tasks is small", async () => {
  const { run, summary, table } = await stageWith(Array.from({ length: 100_000 }, (_, start) => ({ start, runMs: 1 })));
  expect(timelineOf(run, summary, table).executors[0].lanes.flat().length).toBeLessThan(600);
});

test("a bar appears after half a second, with throughput and time left, and fits the terminal", async () => {
  const { run } = await stageWith([{ inputBytes: 8 << 20 }], 4);
  expect(progressLines(run, 499, 100)).toEqual([]);
  expect(progressLines(run, 2000, 100)).toEqual([
    "Stage 0 █████░░░░░░░░░░░░░░░ 1/4 tasks, 4 MiB/s, 6 s left  count at job.ts:1",
  ]);
  expect(progressLines(run, 2000, 30)).toEqual(["Stage 0 1/4 tasks, 4 MiB/s, …"]);
});

test("tasks sort by their executors' ids, and the sorted column stays even if it is empty", async () => {
  const { run, summary, table } = await stageWith(["10", "2", "0", "2"].map((executorId) => ({ executorId })));
  const sorted = (query) => pageOfTasks(summary, table, new URLSearchParams(query)).rows;
  expect(sorted("sort=executor&order=asc").map(({ executor }) => executor)).toEqual(["0", "2", "2", "10"]);
  const markup = (query) => taskTable({ run, base: "", query: new URLSearchParams(query) }, sorted(query), true).text;
  expect([markup("sort=spilledBytes").includes("Spill ↓"), markup("").includes("Spill")]).toEqual([true, false]);
});
