import { expect, test } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { makeSettings } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import { History } from "../src/history/history.ts";
import { BatchFile, createInbox, inboxOf } from "../src/history/inbox.ts";
import { record } from "../src/history/recorder.ts";
import { Tracker } from "../src/model/tracker.ts";
import { historyOptions } from "../src/monitor.ts";

test("the driver's thread goes on while a write hangs, and the run is still recorded whole", async () => {
  const dir = mkdtempSync(join(tmpdir(), "hibana-recorder-"));
  const settings = Effect.runSync(makeSettings({}));
  const options = historyOptions(settings, dir);
  // The first batch meets a pipe that nobody empties, and its name alone is more than a pipe holds.
  const pipe = join(inboxOf(dir), "a.0000000001.tmp");
  createInbox(dir);
  Bun.spawnSync(["mkfifo", pipe]);
  const tracker = new Tracker({ id: "a", name: "n".repeat(2 ** 21) }, settings, Date.now());
  const startJob = (jobId) => tracker.hear({ _tag: "JobStarted", jobId, stages: [], callSite: "job.ts:1", time: 0 });
  const warnings = [];
  const recording = record(tracker, options, (reason) => Effect.sync(() => warnings.push(reason)));
  const scope = Effect.runSync(Scope.make());
  startJob(0);
  await Effect.runPromise(Scope.extend(recording, scope));

  const reader = await open(pipe);
  startJob(1);
  await Effect.runPromise(Scope.close(scope, Exit.void));
  await reader.close();
  const history = new History(options);
  expect([[...(await history.open("a")).jobs.keys()], warnings]).toEqual([["0", "1"], []]);
  history.close();
  rmSync(dir, { recursive: true });
});

test("a silent driver runs on for as long as its process lives here, and is lost only if that cannot be seen", async () => {
  const dir = mkdtempSync(join(tmpdir(), "hibana-recorder-"));
  const settings = Effect.runSync(makeSettings({ "history.fs.cleaner.maxAge": "1m" }));
  const longAgo = Date.now() - 3_600_000;
  createInbox(dir);
  const write = (id, changes) => {
    const batch = new Tracker({ id, name: id }, settings, longAgo).takeBatch(longAgo);
    Object.assign(batch.app.process, changes);
    new BatchFile(dir, { ...batch, number: 1 }).writeNow();
  };
  const statuses = async (options) => {
    const history = new History(options);
    const apps = await history.list().finally(() => history.close());
    return Object.fromEntries(apps.map(({ id, status }) => [id, status]));
  };
  write("busy", {});
  write("elsewhere", { scope: "another machine" });
  write("replaced", { started: "by an earlier process with this id" });
  const options = historyOptions(settings, dir);
  expect(await statuses({ ...options, maxAgeMs: Infinity })).toEqual({
    busy: "running",
    elsewhere: "lost",
    replaced: "lost",
  });
  // Storing a batch drops what is too old, but not a run that is still going.
  write("busy", {});
  expect(await statuses(options)).toEqual({ busy: "running" });
  rmSync(dir, { recursive: true });
});
