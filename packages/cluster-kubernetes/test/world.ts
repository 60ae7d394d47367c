import { PodAllocator } from "../src/allocator.ts";

export const POLICY = { prefix: "p", maxPendingPods: 5, maxStartFailures: 3, pullTimeoutMs: 20_000 };
export const CRASH = { outcome: "failed", reason: "it crashed" };

/** An allocator with a pretend API server, whose answers and watch events wait until they are delivered. */
export class World {
  now = 0;
  /** What exists, by name. */
  pods = new Map();
  /** The pods whose executors the driver is connected to. */
  joined = new Set();
  /** Executors that have gone, whose tasks wait for a verdict. */
  awaited = new Set();
  requests = [];
  events = [];
  commands = [];
  #allocator = new PodAllocator(POLICY);

  told(tag) {
    return this.commands.filter(({ _tag }) => _tag === tag);
  }

  step(input) {
    for (const command of this.#allocator.step(input, this.now)) {
      const wasJoined = command._tag === "Ended" && this.joined.delete(command.name);
      this.commands.push({ ...command, wasJoined });
      if (command._tag === "Create" || command._tag === "Delete") this.requests.push(command);
      if (command._tag === "Ended") this.awaited.delete(command.name);
    }
  }

  aim(executors) {
    this.step({ _tag: "Target", executors });
  }

  pass(milliseconds) {
    this.now += milliseconds;
    this.step({ _tag: "Tick" });
  }

  change(name, changes) {
    const pod = { name, isRunning: false, isLeaving: false, ...this.pods.get(name), ...changes };
    this.pods.set(name, pod);
    this.events.push(pod);
  }

  remove(name) {
    if (!this.pods.has(name)) return;
    this.change(name, { isLeaving: true, exit: { outcome: "stopped", reason: "it was deleted" } });
    this.pods.delete(name);
  }

  /** `fate` is "done", "refused", or "unanswered" for a request that took effect all the same. */
  answer(index = 0, fate = "done", isFinal = false) {
    const [{ _tag, name } = {}] = this.requests.splice(index % this.requests.length, 1);
    if (_tag === "Create") {
      if (fate !== "refused") this.change(name, {});
      this.step(fate === "done" ? { _tag: "Created", name } : { _tag: "NotCreated", name, why: fate, isFinal });
    } else if (_tag === "Delete") {
      if (fate !== "refused") this.remove(name);
      if (fate === "done") this.step({ _tag: "Deleted", name });
    }
  }

  deliver() {
    if (this.events.length > 0) this.step({ _tag: "Changed", pod: this.events.shift() });
  }

  expireWatch() {
    this.events = [];
    this.step({ _tag: "Listed", pods: [...this.pods.values()] });
  }

  /** Lets the pod start, if it has yet to. */
  join(name) {
    const pod = this.pods.get(name);
    if (!pod || pod.isRunning || pod.exit) return;
    this.change(name, { isRunning: true, obstacle: undefined });
    this.joined.add(name);
    this.step({ _tag: "Joined", name });
  }

  leave(name) {
    if (!this.joined.delete(name)) return;
    this.awaited.add(name);
    this.step({ _tag: "Left", name });
  }

  /** Answers and delivers everything, with no time passing. */
  flush() {
    while (this.requests.length + this.events.length > 0) {
      this.answer();
      this.deliver();
    }
  }
}
