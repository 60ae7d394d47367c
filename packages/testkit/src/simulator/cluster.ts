import type { Input } from "@hibana/scheduler";
import { hostName } from "./datasets.ts";
import { SimulatedExecutor } from "./executor.ts";
import type { ExecutorFault, ExecutorSpec } from "./scenario.ts";
import type { Simulation } from "./simulation.ts";

const START_UP_MS = 150;

type Loss = Omit<Extract<Input, { _tag: "ExecutorLost" }>, "_tag" | "executorId">;

/** A cluster manager that keeps as many places filled as the scheduler asks for, and the faults that befall them. */
export class SimulatedCluster {
  private readonly specs: readonly ExecutorSpec[];
  private readonly places: (SimulatedExecutor | "starting" | undefined)[];
  private target = 0;
  private readonly world: Simulation;

  constructor(specs: readonly ExecutorSpec[], world: Simulation) {
    this.specs = specs;
    this.places = specs.map(() => undefined);
    this.world = world;
  }

  setTarget(target: number, startUpMs = START_UP_MS): void {
    if (target === this.target) return;
    this.target = target;
    this.fill(startUpMs);
  }

  release(executor: SimulatedExecutor): void {
    executor.alive = executor.servesFetches = false;
    this.giveUp(executor, 1, { reason: "it was released", causedByApplication: false, shuffleFilesSurvive: false });
  }

  inflict(place: number, fault: ExecutorFault): void {
    const executor = this.places[place % this.places.length];
    if (typeof executor !== "object" || !executor.alive) return;
    const { clock, blocks } = this.world;
    switch (fault.kind) {
      case "crash":
        executor.alive = false;
        executor.servesFetches = fault.filesSurvive;
        executor.cache.clear();
        this.giveUp(executor, fault.noticedAfterMs, {
          reason: "it crashed",
          causedByApplication: fault.blamed,
          shuffleFilesSurvive: fault.filesSurvive,
        });
        break;
      case "dropMessages":
        this.cutOff(executor, fault.forMs);
        break;
      case "refuseFetches":
        executor.servesFetches = false;
        clock.after(fault.forMs, () => Object.assign(executor, { servesFetches: executor.alive }));
        break;
      case "straggle":
        executor.slowdown = fault.factor;
        clock.after(fault.forMs, () => Object.assign(executor, { slowdown: 1 }));
        break;
      case "resize":
        this.resize(executor, fault.cores);
        clock.after(fault.forMs, () => this.resize(executor, this.specs[place % this.places.length].cores));
        break;
      case "failTasks":
        executor.failuresToCome += fault.count;
        break;
      case "loseMapOutputs":
        for (const taskId of [...executor.files.keys()].slice(-fault.count)) executor.files.delete(taskId);
        break;
      case "loseCachedBlocks":
        for (const key of [...executor.cache.keys()].slice(-fault.count)) {
          executor.cache.delete(key);
          blocks.remove(key, executor.id);
        }
    }
  }

  private fill(startUpMs: number): void {
    let missing = this.target - this.places.filter((place) => place !== undefined).length;
    for (let place = 0; place < this.places.length && missing > 0; place++) {
      if (this.places[place]) continue;
      this.places[place] = "starting";
      missing--;
      this.world.clock.after(startUpMs, () => this.start(place));
    }
  }

  private start(place: number): void {
    const { host, cores } = this.specs[place];
    const executor = new SimulatedExecutor(`e${this.world.executors.size}`, cores, this.world);
    this.places[place] = executor;
    this.world.executors.set(executor.id, executor);
    const info = { id: executor.id, host: hostName(host), rack: `rack-${host >> 1}`, cores, memoryBytes: 2 ** 30 };
    this.world.dispatch({ _tag: "ExecutorAdded", executor: info });
  }

  private resize(executor: SimulatedExecutor, cores: number): void {
    executor.resize(cores);
    this.world.dispatch({ _tag: "ExecutorResized", executorId: executor.id, cores });
  }

  private cutOff(executor: SimulatedExecutor, forMs: number): void {
    const { network, clock } = this.world;
    network.cutOff.add(executor.id);
    executor.servesFetches = false;
    this.giveUp(executor, forMs, { reason: "it fell silent", causedByApplication: false, shuffleFilesSurvive: false });
    clock.after(forMs, () => network.cutOff.delete(executor.id));
  }

  private giveUp(executor: SimulatedExecutor, delayMs: number, loss: Loss): void {
    this.world.clock.after(delayMs, () => {
      executor.givenUp = true;
      this.world.blocks.removeExecutor(executor.id);
      this.world.dispatch({ _tag: "ExecutorLost", executorId: executor.id, ...loss });
      const place = this.places.indexOf(executor);
      if (place >= 0) this.places[place] = undefined;
      this.fill(START_UP_MS);
    });
  }
}
