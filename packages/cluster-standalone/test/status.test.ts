import { describe, expect, test } from "bun:test";
import { GIB, TIMEOUT_MS, World } from "./world.ts";

function cluster(...sizes) {
  const world = new World();
  for (const [index, [cores, gib]] of sizes.entries()) world.addWorker(`w${index}`, cores, gib);
  world.settle();
  return world;
}
const inDriver = (driverId) => ({ about: { applicationId: "app", host: "w0", driverId } });
const signOff = (world, status, reason = "") =>
  world.call((master) => master.request({ _tag: "SignOff", id: "app", ending: { status, reason } })).answer;

describe("why an application waits", () => {
  function whyWaiting(world, asks) {
    world.settle();
    world.addApplication("app", asks);
    world.settle();
    return world.job("app").detail;
  }

  test("its own driver holds the core", () => {
    const world = cluster([1, 8]);
    world.submit("mine");
    expect(whyWaiting(world, inDriver("mine"))).toEndWith("free for an executor: its own driver holds them.");
  });

  test("another driver does", () => {
    const world = cluster([1, 8]);
    world.submit("theirs");
    expect(whyWaiting(world)).toEndWith(": other drivers hold them.");
  });

  test("memory is short", () => {
    const world = cluster([4, 4]);
    world.addApplication("first", { maxCores: 1, executorMemoryBytes: 3 * GIB });
    expect(whyWaiting(world, { executorMemoryBytes: 2 * GIB })).toEndWith(
      ": memory is short. Where cores are free, at most 1024 MiB is, and earlier applications hold the rest.",
    );
  });

  test("the only worker that is large enough is draining", () => {
    const world = cluster([4, 8], [1, 8]);
    world.workers.get("w0").draining = true;
    expect(whyWaiting(world, { executorCores: 2 })).toBe(
      "No worker that is large enough for an executor takes work: w0 is draining.",
    );
  });

  test("the only free worker is draining", () => {
    const world = cluster([1, 8], [1, 8]);
    world.workers.get("w1").draining = true;
    world.settle();
    world.addApplication("first");
    expect(whyWaiting(world)).toEndWith("earlier applications hold them. There would be room, but w1 is draining.");
  });
});

test("times, workers, memory and a dead worker outlast the leader, and an ended job leaves one record", () => {
  const world = cluster([1, 8], [1, 8]);
  world.master.setTime(100);
  world.addApplication("app");
  world.settle();
  expect(world.job("app")).toMatchObject({ startTime: 100, workers: ["w0", "w1"], memoryBytes: 2 * GIB });
  world.workers.delete("w1");
  world.master.setTime(200);
  world.wait(2 * TIMEOUT_MS);
  world.failOver();
  world.settle();
  expect(world.master.status().deadNodes).toMatchObject([
    { id: "w1", state: "dead", endTime: 200, detail: "It was silent for 1 s." },
  ]);
  world.master.setTime(300);
  signOff(world, "succeeded");
  world.failOver();
  expect(world.job("app")).toMatchObject({ state: "finished", startTime: 100, endTime: 300, workers: ["w0"] });
  world.addWorker("w1", 1);
  world.settle();
  expect([...world.store.keys()].sort()).toEqual(["job.app", "worker.w0", "worker.w1"]);
});

test("a success can be taken back, and a failure or a kill cannot", () => {
  const world = cluster([1, 8]);
  world.addApplication("app");
  world.settle();
  signOff(world, "succeeded");
  signOff(world, "failed", "it threw");
  signOff(world, "succeeded");
  world.failOver();
  expect(world.job("app")).toMatchObject({ state: "failed", detail: "it threw" });
});

test("a silent application is not lost while a worker runs its driver, and ends when that does", () => {
  const world = cluster([1, 8]);
  world.submit("mine");
  world.addApplication("app", inDriver("mine"));
  world.settle();
  world.applications.clear();
  world.wait(3 * TIMEOUT_MS);
  expect(world.job("app").state).toBe("waiting");
  world.running("mine")[0].exit = { outcome: "failed", reason: "its log ends: s3://me:a/b@c" };
  world.settle();
  const ended = { state: "lost", detail: "It ended because its log ends: s3://(hidden)@c" };
  expect([world.job("app"), world.job("mine")]).toMatchObject([ended, ended]);
});

test("a provisional success frees the cores, and shows only once it is confirmed or stays unchallenged", () => {
  for (const conclude of [(world) => signOff(world, "succeeded"), (world) => world.wait(6000)]) {
    const world = cluster([1, 8]);
    world.addApplication("app");
    world.settle();
    world.applications.clear();
    const ending = { status: "succeeded", reason: "" };
    world.call((master) => master.request({ _tag: "SignOff", id: "app", ending, isProvisional: true }));
    world.settle();
    expect([world.job("app").state, world.running()]).toEqual(["running", []]);
    conclude(world);
    expect(world.job("app").state).toBe("finished");
  }
});
