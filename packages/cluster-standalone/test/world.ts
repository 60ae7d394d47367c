import { StandaloneMaster } from "../src/index.ts";

export const GIB = 2 ** 30;
export const TIMEOUT_MS = 1000;

/** A master with its store, and models of the workers and drivers that talk to it. */
export class World {
  store = new Map();
  workers = new Map();
  applications = new Map();
  /** The previous leader, which has not noticed. */
  deposed;
  /** When set, the master dies after carrying out this many of its next commands. */
  crashAfter;
  term = 0;
  master;
  policy;

  constructor(policy = {}) {
    this.policy = { workerTimeoutMs: TIMEOUT_MS, spreadOut: true, maxExecutorRetries: 3, retainedJobs: 100, ...policy };
    this.failOver();
  }

  failOver() {
    this.deposed = this.master;
    this.master = new StandaloneMaster(++this.term, JSON.parse(JSON.stringify([...this.store.values()])), this.policy);
    this.call(() => {});
  }

  /** Does what the master's shell does. Gives nothing when the master died before it could reply. */
  call(act, master = this.master) {
    const result = act(master);
    const writes = master.takeCommands().filter(({ _tag }) => _tag === "Save" || _tag === "Erase");
    if (writes.length === 0) return result;
    if (master !== this.master) {
      this.deposed = undefined;
      return undefined;
    }
    const { crashAfter } = this;
    this.crashAfter = undefined;
    for (const { _tag, key, value } of writes.slice(0, crashAfter)) {
      if (_tag === "Save") this.store.set(key, value);
      else this.store.delete(key);
    }
    if (crashAfter === undefined) return result;
    this.master = undefined;
    this.failOver();
    return undefined;
  }

  addWorker(id, cores, gib = 64, instance = "first") {
    const info = { id, instance, host: id, cores, memoryBytes: gib * GIB };
    const worker = { info, term: 0, sequence: 0, draining: false, containers: new Map(), launched: new Set() };
    this.workers.set(id, worker);
    return worker;
  }

  beatWorker(worker, { master = this.master, loseReply = false } = {}) {
    const { info, term, draining } = worker;
    const containers = [...worker.containers.values()].map(({ spec, exit }) => ({ ...spec, exit }));
    const owners = [...new Set(containers.map(({ ownerId }) => ownerId))];
    const beat = { _tag: "WorkerBeat", worker: info, term, sequence: worker.sequence++, draining, containers, owners };
    const reply = this.call((machine) => machine.request(beat), master);
    if (!reply || loseReply || reply.term < worker.term) return undefined;
    worker.term = reply.term;
    const { acknowledge = [], kill = [], launch = [] } = reply.answer;
    for (const id of acknowledge) worker.containers.delete(id);
    for (const { containerId } of kill)
      if (worker.containers.has(containerId)) worker.containers.get(containerId).doomed = true;
    for (const spec of launch.filter(({ id }) => !worker.launched.has(id))) {
      worker.launched.add(spec.id);
      worker.containers.set(spec.id, { spec });
    }
    return reply.answer;
  }

  addApplication(id, asks = {}) {
    const driver = { applicationId: id, token: id, place: { address: "driver", port: 1 }, timeoutMs: 1 };
    const description = { id, name: id, driver, env: {}, executorMemoryBytes: GIB, ...asks };
    const application = { description, connected: 0, registered: 0, heard: [] };
    this.applications.set(id, application);
    return application;
  }

  beatApplication(application) {
    const answer = this.call((master) => master.request({ _tag: "ApplicationBeat", ...application }))?.answer;
    application.heard = answer?.lost?.map((loss) => loss.containerId) ?? [];
    return answer;
  }

  submit(driverId, { cores = 1, supervise = false } = {}) {
    const launch = { _tag: "Driver", script: "/job.ts", args: [], cwd: "/", conf: {} };
    return this.call((master) =>
      master.submit({ driverId, name: driverId, cores, memoryBytes: GIB, supervise, launch }),
    );
  }

  /** Running containers, of one owner or of all. */
  running(ownerId, workers = [...this.workers.values()]) {
    const containers = workers.flatMap((worker) => [...worker.containers.values()]);
    return containers.filter(({ spec, exit }) => !exit && (ownerId === undefined || spec.ownerId === ownerId));
  }

  /** For each worker, the cores of each of an owner's containers. */
  layout(ownerId) {
    return [...this.workers.values()].map((worker) => this.running(ownerId, [worker]).map(({ spec }) => spec.cores));
  }

  job(id) {
    return this.master.status().jobs.find((job) => job.id === id);
  }

  /** Everyone beats, and doomed containers end, until nothing more would change. */
  settle(rounds = 4) {
    for (let round = 0; round < rounds; round++) {
      for (const container of this.running())
        if (container.doomed) container.exit = { outcome: "stopped", reason: "killed" };
      for (const worker of this.workers.values()) this.beatWorker(worker);
      for (const application of this.applications.values()) this.beatApplication(application);
    }
  }

  /** Lets time pass while everyone who is left keeps beating. */
  wait(milliseconds) {
    for (let passed = 0; passed < milliseconds; passed += 250) {
      this.call((master) => master.tick(250));
      this.settle(1);
    }
    this.settle();
  }
}
