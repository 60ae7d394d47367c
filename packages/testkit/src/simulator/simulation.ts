import {
  JobCancelledError,
  makeSettings,
  type Policy,
  type PublishedPlan,
  type RddNode,
  type Settings,
} from "@hibana/core";
import { type Command, type Input, loadPoolLayout, Scheduler } from "@hibana/scheduler";
import type { SinkCall, TaskLaunch } from "@hibana/task";
import * as Effect from "effect/Effect";
import { BlockTable } from "./block-table.ts";
import { Clock } from "./clock.ts";
import { SimulatedCluster } from "./cluster.ts";
import { countBack, type Dataset, DatasetBuilder, partitionsOf, simulated } from "./datasets.ts";
import type { SimulatedExecutor } from "./executor.ts";
import { Network } from "./network.ts";
import type { Run, SimulatedJob, Watcher } from "./observation.ts";
import type { Fault, JobSpec, Scenario } from "./scenario.ts";

/** Longer than any message that a fault has delayed stays on its way. */
const SETTLING_MS = 500;
/** A run in which nothing happens for this much longer than its longest task is stuck. It outlasts every timeout. */
const STALL_MS = 150_000;
/** A run that takes this many steps for each task of its datasets is going round in circles. */
const STEPS_FOR_EACH_TASK = 1000;

/** The real scheduler, with everything around it simulated. */
export class Simulation implements Run {
  readonly scenario: Scenario;
  readonly settings: Settings;
  readonly policy: Policy;
  readonly scheduler: Scheduler;
  readonly clock: Clock;
  readonly network: Network;
  readonly blocks = new BlockTable();
  /** Every executor that there has ever been. */
  readonly executors = new Map<string, SimulatedExecutor>();
  readonly plans = new Map<string, { rdd: RddNode; sink: SinkCall }>();
  readonly jobs: SimulatedJob[] = [];
  readonly watchers: Watcher[] = [];
  steps = 0;
  private readonly cluster: SimulatedCluster;
  private readonly builder = new DatasetBuilder();
  /** Steps other than the mere passing of time. */
  private busySteps = 0;
  private nextPlan = 0;
  private wakeAt = Infinity;
  private lastActivityAt = 0;
  private unfinishedJobs = 0;

  constructor(scenario: Scenario, policy: Policy) {
    this.scenario = scenario;
    this.policy = policy;
    this.settings = Effect.runSync(makeSettings(scenario.conf));
    this.clock = new Clock(scenario.seed ?? 0);
    this.network = new Network(this.clock);
    this.cluster = new SimulatedCluster(scenario.executors, this);
    this.scheduler = new Scheduler({
      settings: this.settings,
      policy,
      pools: Effect.runSync(loadPoolLayout(this.settings)),
      surroundings: {
        cachedOn: (rddId, partition) => this.blocks.locations(rddId, partition),
        holdsBlocks: (executorId) => this.blocks.holdsBlocks(executorId),
        publishPlan: (rdd, sink) => this.publishPlan(rdd, sink),
        hasListeners: () => this.watchers.length > 0,
      },
    });
  }

  run(): void {
    const { scenario, clock } = this;
    const { faults = [], jobs } = scenario;
    const datasets = this.builder.build(scenario.datasets);
    this.cluster.setTarget(this.scheduler.demand().targetExecutors ?? scenario.executors.length, 0);
    for (const job of jobs) clock.at(job.at, () => this.submit(job, datasets, false));
    for (const fault of faults) clock.at(fault.at, () => this.inflict(fault));

    const tasks = datasets.reduce((sum, dataset) => sum + dataset.numPartitions, 10) * (jobs.length + 1);
    const slowdown = Math.max(1, ...faults.map((fault) => (fault.kind === "straggle" ? fault.factor : 1)));
    const stallMs = STALL_MS + 2 * slowdown * Math.max(...datasets.map((dataset) => dataset.taskMs));
    const lastStart = Math.max(0, ...jobs.map((job) => job.at));
    const calmAt = Math.max(lastStart, ...faults.map((fault) => fault.at + lengthOf(fault) + SETTLING_MS));
    const isStuck = (): boolean =>
      this.busySteps > STEPS_FOR_EACH_TASK * tasks || clock.now > Math.max(calmAt, this.lastActivityAt) + stallMs;
    while ((clock.now < calmAt || this.unfinishedJobs > 0) && !isStuck() && clock.advance()) {}
    if (faults.length > 0 && this.unfinishedJobs === 0) {
      for (const executor of this.executors.values()) executor.failuresToCome = 0;
      const { get } = this.settings;
      const forgivenAfterMs = get("excludeOnFailure.enabled") ? get("excludeOnFailure.timeout") : 0;
      const probe = { at: Math.max(calmAt, clock.now) + forgivenAfterMs + SETTLING_MS, dataset: 0, saves: true };
      clock.at(probe.at, () => this.submit(probe, this.builder.build(scenario.datasets), true));
    }
    while (!isStuck() && clock.advance()) {}
    for (const watcher of this.watchers) watcher.atEnd?.();
  }

  dispatch(input: Input): void {
    const { scheduler, clock } = this;
    const commands = scheduler.step(input, clock.now);
    this.steps++;
    if (input._tag !== "Woken") this.lastActivityAt = clock.now;
    if (input._tag !== "Woken" || scheduler.wakeAt <= clock.now) this.busySteps++;
    for (const command of commands) this.perform(command);
    for (const watcher of this.watchers) watcher.afterStep?.({ _tag: "Step", time: clock.now, input, commands });
    if (this.settings.get("dynamicAllocation.enabled")) this.cluster.setTarget(scheduler.demand().targetExecutors ?? 0);
    this.setAlarm(scheduler.wakeAt);
  }

  /** Asks the driver for permission and, if that is given, writes the partition's output file. */
  commit(launch: TaskLaunch, jobId: number, records: readonly number[]): boolean {
    const granted = this.scheduler.tasks.mayCommit(launch);
    for (const watcher of this.watchers)
      watcher.commitAsked?.({ _tag: "CommitAsked", time: this.clock.now, launch, granted });
    if (granted) this.jobs[jobId].files.set(launch.partition, records);
    return granted;
  }

  private setAlarm(time: number): void {
    if (time >= this.wakeAt) return;
    this.wakeAt = time;
    this.clock.at(time, () => {
      if (this.wakeAt !== time) return;
      this.wakeAt = Infinity;
      this.dispatch({ _tag: "Woken" });
    });
  }

  private publishPlan(rdd: RddNode, sink: SinkCall): PublishedPlan {
    for (const watcher of this.watchers) watcher.stageStarting?.(rdd);
    const key = `plan-${this.nextPlan++}`;
    this.plans.set(key, { rdd, sink });
    return { key, withdraw: () => void this.plans.delete(key) };
  }

  private submit(spec: JobSpec, datasets: readonly Dataset[], isProbe: boolean): void {
    const id = this.jobs.length;
    const rdd = countBack(datasets, spec.dataset);
    const saves = spec.saves ?? false;
    const request: SimulatedJob["request"] = {
      rdd,
      // Only all of an indeterminate dataset has one right answer.
      partitions: partitionsOf(rdd).slice(0, rdd.varies ? undefined : spec.firstPartitions),
      sink: simulated({ kind: "result", jobId: id, saves }),
      operation: saves ? "save" : "collect",
      callSite: `job ${id}`,
      pool: spec.pool,
      group: undefined,
      maxResultBytes: 0,
      onResult: () => {},
      onAccumulators: () => {},
    };
    this.jobs.push({ id, request, saves, isProbe, submittedAt: this.clock.now, results: [], files: new Map() });
    this.unfinishedJobs++;
    this.dispatch({ _tag: "JobSubmitted", jobId: id, job: request });
  }

  private perform(command: Command): void {
    const { network, clock } = this;
    const executor = (id: string): SimulatedExecutor => this.executors.get(id) as SimulatedExecutor;
    switch (command._tag) {
      case "Launch": {
        const { duplicating } = network;
        network.send(command.executorId, () => executor(command.executorId).launch(command.tasks, duplicating));
        break;
      }
      case "Kill":
        network.send(command.executorId, () => executor(command.executorId).kill(command.taskIds));
        break;
      case "Recall":
        network.send(command.executorId, () => executor(command.executorId).recall(command.taskIds));
        break;
      case "DeliverResult":
        this.jobs[command.jobId].results[command.index] = command.result;
        break;
      case "EndJob":
        Object.assign(this.jobs[command.jobId], { endedAt: clock.now, error: command.error });
        this.unfinishedJobs--;
        break;
      case "DropBlocks":
        clock.after(5, () => {
          for (const rddId of command.rddIds) this.blocks.removeRdd(rddId);
          this.dispatch({ _tag: "BlocksDropped" });
        });
        break;
      case "ReleaseExecutors":
        for (const id of command.executorIds) this.cluster.release(executor(id));
    }
  }

  private inflict(fault: Fault): void {
    const { network, clock } = this;
    for (const watcher of this.watchers) watcher.faultBegan?.({ _tag: "FaultBegan", time: clock.now, fault });
    switch (fault.kind) {
      case "cancelJob": {
        const error = new JobCancelledError({ message: "The job was cancelled." });
        this.dispatch({ _tag: "JobCancelled", jobId: fault.job % this.scenario.jobs.length, error });
        break;
      }
      case "delayMessages":
        network.extraDelayMs = fault.upToMs;
        clock.after(fault.forMs, () => Object.assign(network, { extraDelayMs: 0 }));
        break;
      case "duplicateMessages":
        network.duplicating = true;
        clock.after(fault.forMs, () => Object.assign(network, { duplicating: false }));
        break;
      default:
        this.cluster.inflict(fault.executor, fault);
    }
  }
}

function lengthOf(fault: Fault): number {
  if (fault.kind === "crash") return fault.noticedAfterMs;
  if (fault.kind === "delayMessages") return fault.forMs + fault.upToMs;
  return "forMs" in fault ? fault.forMs : 0;
}
