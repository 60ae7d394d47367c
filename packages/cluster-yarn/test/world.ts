import { GIB, MasterWorld } from "../../cluster/test/world.ts";
import { ContainerBook, resourceManager } from "../src/index.ts";

export const MIB = 2 ** 20;
export const GRACE_MS = 1000;

export function queues(capacity = {}, maximumCapacity = {}, userLimitFactor = {}) {
  return { queues: { capacity, maximumCapacity, userLimitFactor } };
}

/** The resource manager, with real application masters in whichever containers it starts for them. */
export class World extends MasterWorld {
  /** The ids of the containers that it killed to win a guarantee back. */
  preempted = new Set();

  constructor(policy = {}) {
    const defaults = { minimumBytes: 128 * MIB, maximumAmShare: 1, localityWaitMs: 250, gracePeriodMs: GRACE_MS };
    super(resourceManager, { ...queues(), ...defaults, ...policy });
  }

  addApplication(id, { executors = 2, hosts = [], cores = 1, memoryBytes = GIB, ...more } = {}) {
    const executor = { cores, memoryBytes };
    const plan = { driver: { applicationId: id }, env: {}, executor, container: executor };
    const master = { cores: 0, memoryBytes: 128 * MIB };
    const launch = { _tag: "Manager", program: plan };
    const description = {
      id,
      name: id,
      queue: "default",
      user: "u",
      master,
      executor,
      maxAttempts: 2,
      launch,
      ...more,
    };
    const application = {
      description,
      plan,
      wishes: { executors, hosts, connected: 0, registered: 0 },
      books: new Map(),
    };
    this.applications.set(id, application);
    return application;
  }

  ask(request) {
    return this.call((master) => master.request(request))?.answer;
  }

  override beatWorker(worker, options) {
    const orders = super.beatWorker(worker, options);
    for (const { containerId, reason } of orders?.kill ?? [])
      if (reason.includes("preempted")) this.preempted.add(containerId);
    return orders;
  }

  masters(id) {
    return this.running(id).filter(({ spec }) => spec.launch.program || spec.launch._tag === "Driver");
  }

  executors(id, workers) {
    return this.running(id, workers).filter(({ started }) => started);
  }

  beatApplication(application, { loseReply = false } = {}) {
    const { description, plan, wishes, books } = application;
    const report = this.ask({ _tag: "Submit", description });
    for (const { spec } of this.masters(description.id)) {
      if (!books.has(spec.id))
        books.set(spec.id, new ContainerBook({ applicationId: description.id, attemptId: spec.id }, plan));
      const book = books.get(spec.id);
      const answer = this.ask(book.call(wishes));
      if (answer?._tag !== "Allocation" || loseReply) continue;
      application.allocation = answer;
      for (const { id, nodeId } of book.hear(answer)) {
        const container = this.workers.get(nodeId)?.containers.get(id);
        if (container && !container.exit) container.started = true;
        else book.giveBack(id);
      }
    }
    return report;
  }

  /** Time passes with many heartbeats between ticks, as each grants one container. */
  run(milliseconds = 250) {
    for (let passed = 0; passed < milliseconds; passed += 250) {
      this.call((master) => master.tick(250));
      this.settle(12);
    }
  }
}
