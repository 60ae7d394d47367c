import { GIB, MasterWorld, sum } from "../../cluster/test/world.ts";
import { CoarseFramework, FineFramework, mesosMaster } from "../src/index.ts";

export const REFUSE_MS = 2000;
export const OFFER_TIMEOUT_MS = 500;

export function infoOf(id, more = {}) {
  return {
    id,
    name: id,
    role: "default",
    driver: { token: id },
    env: {},
    least: { cores: 1, memoryBytes: 1 },
    yields: false,
    ...more,
  };
}

/** A framework that says exactly what it is told to. */
export class Puppet {
  tasks = [];
  sequence = 0;

  constructor(world, id, more) {
    this.world = world;
    this.info = infoOf(id, more);
  }

  call(fields = {}) {
    const { info, tasks } = this;
    const call = {
      _tag: "Call",
      info,
      sequence: this.sequence++,
      revive: false,
      suppress: false,
      responses: [],
      acknowledged: [],
      tasks,
    };
    return this.world.ask({ ...call, ...fields });
  }

  accept({ id: offerId }, size, refuseMs = 0) {
    const task = { id: `${this.info.id}-${this.tasks.length}`, ...size };
    this.tasks.push(task.id);
    return this.call({ responses: [{ offerId, tasks: [task], refuseMs }] });
  }

  decline({ id: offerId }, refuseMs) {
    return this.call({ responses: [{ offerId, tasks: [], refuseMs }] });
  }
}

/** The master, with real frameworks above a model of the engine's scheduler. */
export class World extends MasterWorld {
  nowMs = 0;

  constructor(policy = {}) {
    super(mesosMaster, { weights: new Map(), offerTimeoutMs: OFFER_TIMEOUT_MS, ...policy });
  }

  ask(request) {
    return this.call((master) => master.request(request))?.answer;
  }

  addApplication(id, { fine = false, pending = 0, executorCores, standingCores = 0, role = "default", ...more } = {}) {
    const limits = { maxCores: Infinity, maxExecutors: Infinity, executorMemoryBytes: GIB, refuseMs: REFUSE_MS };
    const least = { cores: (fine ? standingCores : executorCores) || 1, memoryBytes: GIB };
    const options = { info: infoOf(id, { role, least, yields: fine }), ...limits, ...more };
    // `executors` holds, by id, the cores that the scheduler and the executor were told of, and the running tasks.
    const application = { id, pending, done: 0, nextTask: 0, executors: new Map(), resizes: [], accepts: () => true };
    const resize = (executorId, cores, threads) => {
      application.resizes.push({ executorId, cores });
      application.executors.get(executorId).threads = threads;
    };
    application.framework = fine
      ? new FineFramework(options, standingCores, resize)
      : new CoarseFramework(options, executorCores);
    this.applications.set(id, application);
    return application;
  }

  executors(id) {
    return this.running(id).filter(({ spec }) => spec.launch._tag === "Executor");
  }

  /** Executors come and go, and tasks start on free cores. Resizes arrive late: only after a round with the old sizes. */
  schedule(application) {
    const { framework, executors } = application;
    const live = new Map(this.executors(application.id).map(({ spec }) => [spec.id, spec.cores]));
    for (const [id, cores] of live)
      if (!executors.has(id)) executors.set(id, { cores, threads: cores, tasks: [], resizes: 0 });
    for (const [executorId, { tasks }] of executors) {
      if (live.has(executorId)) continue;
      application.pending += tasks.length;
      executors.delete(executorId);
    }
    const fill = () => {
      for (const [executorId, { cores, tasks }] of executors) {
        for (
          ;
          application.pending > 0 && tasks.length < cores && application.accepts(executorId);
          application.pending--
        ) {
          tasks.push(application.nextTask++);
        }
      }
    };
    fill();
    for (const { executorId, cores } of application.resizes.splice(0)) {
      const executor = executors.get(executorId);
      if (executor) Object.assign(executor, { cores, resizes: executor.resizes + 1 });
      fill();
    }
    const runningTasks = new Map(Array.from(executors, ([id, { tasks }]) => [id, tasks.length]));
    const { pending: pendingTasks, targetExecutors } = application;
    const resizes = new Map(Array.from(executors, ([id, { resizes }]) => [id, resizes]));
    const counts = { runningTasks, startedTasks: runningTasks, resizes, preferredHosts: new Map() };
    framework.setDemand({ pendingTasks, targetExecutors, ...counts });
    framework.review(
      Array.from(executors.keys(), (id) => ({ id, containerId: id })),
      this.nowMs,
    );
  }

  /** Ends one task on each executor that has any. */
  finishTasks(application) {
    for (const { tasks } of application.executors.values()) {
      if (tasks.length === 0) continue;
      tasks.shift();
      application.done++;
    }
  }

  beatApplication(application, { loseCall = false, loseReply = false } = {}) {
    this.schedule(application);
    const call = application.framework.nextCall();
    const answer = loseCall ? undefined : this.ask(call);
    if (answer?._tag === "Events" && !loseReply) application.framework.hear(answer);
    return answer;
  }

  cores(id) {
    return sum(this.layout(id).flat());
  }

  /** Rounds in which tasks end and everyone beats. */
  work(rounds) {
    for (let round = 0; round < rounds; round++) {
      for (const application of this.applications.values()) this.finishTasks(application);
      this.settle(6);
    }
  }
}
