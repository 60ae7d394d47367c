export const GIB = 2 ** 30;
export const TIMEOUT_MS = 1000;

/** A master with its store, and models of the workers that talk to it. A subclass adds `beatApplication`. */
export class MasterWorld {
  store = new Map();
  workers = new Map();
  applications = new Map();
  /** The previous leader, which has not noticed. */
  deposed;
  /** When set, the master dies after carrying out this many of its next commands. */
  crashAfter;
  term = 0;
  master;
  makeMaster;
  policy;

  constructor(makeMaster, policy) {
    this.makeMaster = makeMaster;
    this.policy = { workerTimeoutMs: TIMEOUT_MS, retainedJobs: 100, ...policy };
    this.failOver();
  }

  failOver() {
    this.deposed = this.master;
    this.master = this.makeMaster(++this.term, JSON.parse(JSON.stringify([...this.store.values()])), this.policy);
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

  submit(driverId, { cores = 1, supervise = false, conf = {} } = {}) {
    const launch = { _tag: "Driver", script: "/job.ts", args: [], cwd: "/", conf };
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

export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

export function pick(items, index) {
  const list = [...items];
  return list[index % list.length];
}

/** What can go wrong under any manager. `n` picks who, and `flag` a variation. */
export const faults = {
  workerBeats: (world, n, flag) =>
    world.beatWorker(pick(world.workers.values(), n), { loseReply: flag && n % 3 === 0 }),
  deposedAnswers: (world, n) =>
    world.deposed && world.beatWorker(pick(world.workers.values(), n), { master: world.deposed }),
  allBeat: (world) => world.settle(1),
  timePasses: (world, n) => world.call((master) => master.tick(n * 50)),
  failOver: (world) => world.failOver(),
  crashWhileSaving: (world, n) => Object.assign(world, { crashAfter: n % 3 }),
};

/** A worker goes without a word, or first drains, and another of its size joins. */
export function workerIsReplaced(world, n, drains) {
  const worker = pick(world.workers.values(), n);
  const { id, cores, memoryBytes } = worker.info;
  if (drains) world.beatWorker(Object.assign(worker, { draining: true }));
  world.workers.delete(id);
  world.addWorker(`${id}x`, cores, memoryBytes / GIB);
}

/** Whether what the workers hold is within their sizes. */
export function isWithinBounds(world) {
  return world.workers.values().every((worker) => {
    const specs = world.running(undefined, [worker]).map(({ spec }) => spec);
    return ["cores", "memoryBytes"].every(
      (resource) => sum(specs.map((spec) => spec[resource])) <= worker.info[resource],
    );
  });
}
