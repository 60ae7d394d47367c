import { JobCancelledError, makeSettings, oneToOne } from "@hibana/core";
import { emptyMetrics } from "@hibana/task";
import { DatasetBuilder } from "@hibana/testkit";
import * as Effect from "effect/Effect";
import { defaultPolicy, loadPoolLayout, Scheduler } from "../src/index.ts";

/** The state machine, stepped by hand. Executors are given as `{ id: cores }`, and `a1` is on host `a`. */
export class Harness extends DatasetBuilder {
  now = 0;
  /** Launched and not ended, by task id. */
  running = new Map();
  commands = [];
  /** Each ended job's error, or "ok". */
  ended = new Map();
  cache = new Map();
  #sinks = new Map();
  #jobs = 0;

  constructor(executors, conf = {}) {
    super();
    const settings = Effect.runSync(makeSettings(conf));
    const surroundings = {
      cachedOn: (rddId, partition) => this.cache.get(rddId)?.[partition] ?? [],
      holdsBlocks: (id) => [...this.cache.values()].flat(2).includes(id),
      hasListeners: () => true,
      publishPlan: (_rdd, sink) => {
        const key = String(this.#sinks.size);
        this.#sinks.set(key, sink.options);
        return { key, withdraw() {} };
      },
    };
    const pools = Effect.runSync(loadPoolLayout(settings));
    this.scheduler = new Scheduler({ settings, pools, surroundings, policy: defaultPolicy });
    for (const [id, cores] of Object.entries(executors)) this.add(id, cores);
  }

  source(partitions, overrides) {
    return this.node("source", partitions, [], overrides);
  }

  map(parent, overrides) {
    return this.node("map", parent.numPartitions, [oneToOne(parent)], overrides);
  }

  reduce(parent, partitions, erratic) {
    return this.node("reduce", partitions, [this.shuffle(parent, partitions, erratic)]);
  }

  step(input) {
    for (const command of this.scheduler.step(input, this.now)) {
      this.commands.push(command);
      if (command._tag === "EndJob") this.ended.set(command.jobId, command.error ?? "ok");
      if (command._tag !== "Launch") continue;
      for (const task of command.tasks) this.running.set(task.taskId, { ...task, executorId: command.executorId });
    }
  }

  add(id, cores, rack = undefined) {
    this.step({ _tag: "ExecutorAdded", executor: { id, host: id[0], rack, cores, memoryBytes: 1 } });
  }

  lose(executorId, loss = {}) {
    for (const task of this.tasks) if (task.executorId === executorId) this.running.delete(task.taskId);
    this.step({
      _tag: "ExecutorLost",
      executorId,
      reason: "test",
      causedByApplication: false,
      shuffleFilesSurvive: false,
      ...loss,
    });
  }

  submit(rdd, fields = {}) {
    const partitions = Array.from({ length: rdd.numPartitions }, (_, index) => index);
    const job = { rdd, partitions, sink: {}, operation: "count", callSite: "job.ts:1", maxResultBytes: 0, ...fields };
    this.step({ _tag: "JobSubmitted", jobId: this.#jobs, job });
    return this.#jobs++;
  }

  cancel(jobId) {
    this.step({ _tag: "JobCancelled", jobId, error: new JobCancelledError({ message: "cancelled" }) });
  }

  wait(ms) {
    const until = this.now + ms;
    while (this.scheduler.wakeAt <= until) {
      this.now = Math.max(this.now, this.scheduler.wakeAt);
      this.step({ _tag: "Woken" });
    }
    this.now = until;
  }

  get tasks() {
    return [...this.running.values()];
  }

  /** Running tasks as `stage.attempt/partition@executor`. */
  get placed() {
    return this.tasks.map((task) => `${task.stageId}.${task.stageAttempt}/${task.partition}@${task.executorId}`).sort();
  }

  end(task, outcome, runMs = 1000) {
    this.running.delete(task.taskId);
    const reports = [{ taskId: task.taskId, outcome, metrics: { ...emptyMetrics(), runMs } }];
    this.step({ _tag: "TasksEnded", executorId: task.executorId, reports });
  }

  succeed(task, runMs, fields = {}) {
    const mapSizes = new Float64Array(this.#sinks.get(task.planKey)?.reducers ?? 0).fill(100);
    this.end(task, { _tag: "Succeeded", result: new Uint8Array(10), mapSizes, ...fields }, runMs);
  }

  fail(task, retryable = true) {
    this.end(task, { _tag: "Failed", error: { name: "RangeError", message: "too far", stack: "" }, retryable });
  }

  /** The task could not read what `writer` wrote. */
  failFetch(task, writer, unreachable = false) {
    const map = { executorId: writer.executorId, mapIndex: writer.partition, mapId: writer.taskId };
    const { shuffleId } = this.#sinks.get(writer.planKey);
    this.end(task, { _tag: "FetchFailed", message: "no such block", origin: { shuffleId, map, unreachable } });
  }

  /** Lets the running tasks succeed, and returns them. */
  wave(runMs) {
    const { tasks } = this;
    for (const task of tasks) this.succeed(task, runMs);
    return tasks;
  }

  /** Lets every task succeed, and returns how many there were. */
  drain() {
    let count = 0;
    while (this.running.size > 0) count += this.wave().length;
    return count;
  }

  sent(tag) {
    return this.commands.map((command) => command.event ?? command).filter(({ _tag }) => _tag === tag);
  }
}
