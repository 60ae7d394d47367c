import { type ContainerExit, FailureStreak } from "@hibana/cluster";
import { invariant } from "@hibana/core";
import type { PodState } from "./pod/state.ts";

/** How long a lost executor's tasks wait for Kubernetes to say what became of it. */
export const VERDICT_WAIT_MS = 10_000;
/** For a pod that a list lacked to show up in the watch. One that came and went between two lists never does. */
const UNSEEN_WAIT_MS = 60_000;
const DELETE_RETRY_MS = 5000;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 10_000;
const WARN_AFTER_MS = 15_000;
const CREATES_AT_ONCE = 8;

export interface PodPolicy {
  /** Pods are named by this and a number, which is never used again. */
  readonly prefix: string;
  readonly maxPendingPods: number;
  readonly maxStartFailures: number;
  readonly pullTimeoutMs: number;
}

export type PodInput =
  | { readonly _tag: "Tick" }
  | { readonly _tag: "Target"; readonly executors: number }
  | { readonly _tag: "Created" | "Deleted"; readonly name: string }
  /** The pod may exist all the same, if it was only the answer that got lost. */
  | { readonly _tag: "NotCreated"; readonly name: string; readonly why: string; readonly isFinal: boolean }
  | { readonly _tag: "Listed"; readonly pods: readonly PodState[] }
  | { readonly _tag: "Changed"; readonly pod: PodState }
  /** The pod's executor has reached the driver, or lost it. Every `Left` is answered by an `Ended`. */
  | { readonly _tag: "Joined" | "Left"; readonly name: string };

export type PodCommand =
  | { readonly _tag: "Create" | "Delete"; readonly name: string }
  | { readonly _tag: "Ended"; readonly name: string; readonly exit: ContainerExit }
  | { readonly _tag: "Waiting" | "Warn" | "Fail"; readonly message: string };

interface PodSlot {
  readonly name: string;
  phase: "creating" | "starting" | "joined" | "left";
  /** When the phase began. */
  since: number;
  pod?: PodState;
  unlistedSince?: number;
  pullFailingSince?: number | undefined;
}

/** Decides which executor pods an application has. It does no I/O, and time is an input. */
export class PodAllocator {
  readonly #policy: PodPolicy;
  readonly #startFailures: FailureStreak;
  readonly #slots = new Map<string, PodSlot>();
  /** Pods to be rid of, and when to ask for that next. */
  readonly #unwanted = new Map<string, number>();
  #commands: PodCommand[] = [];
  #now = 0;
  #target = 0;
  #named = 0;
  #hasFailed = false;
  /** Of every kind, since an executor last joined. They space out further tries. */
  #setbacks = 0;
  #lastSetback = "";
  #pausedUntil = 0;
  #lastWaiting = "";
  #lastWarning = "";

  constructor(policy: PodPolicy) {
    this.#policy = policy;
    this.#startFailures = new FailureStreak(policy.maxStartFailures);
  }

  step(input: PodInput, now: number): PodCommand[] {
    this.#now = now;
    this.#commands = [];
    this.#take(input);
    for (const slot of this.#slots.values()) this.#expire(slot);
    this.#resize();
    this.#explain();
    for (const [name, due] of this.#unwanted) {
      if (due > now) continue;
      this.#unwanted.set(name, now + DELETE_RETRY_MS);
      this.#commands.push({ _tag: "Delete", name });
    }
    return this.#commands;
  }

  #take(input: PodInput): void {
    const slot = "name" in input ? this.#slots.get(input.name) : undefined;
    switch (input._tag) {
      case "Target":
        this.#target = input.executors;
        break;
      case "Created":
        if (slot?.phase === "creating") this.#enter(slot, "starting");
        break;
      case "NotCreated":
        if (slot?.phase === "creating") this.#doubt(slot, input.why, input.isFinal);
        break;
      case "Deleted":
        this.#unwanted.delete(input.name);
        break;
      case "Listed":
        this.#reconcile(input.pods);
        break;
      case "Changed":
        this.#see(input.pod);
        break;
      case "Joined":
        // Its pod is being deleted, so it had better take no task.
        if (!slot) this.#commands.push({ _tag: "Ended", name: input.name, exit: deleted(input.name) });
        if (!slot || !isPending(slot)) break;
        this.#enter(slot, "joined");
        this.#setbacks = this.#pausedUntil = 0;
        this.#startFailures.end();
        break;
      case "Left":
        if (slot) this.#enter(slot, "left");
        else this.#commands.push({ _tag: "Ended", name: input.name, exit: deleted(input.name) });
    }
  }

  #enter(slot: PodSlot, phase: PodSlot["phase"]): void {
    slot.phase = phase;
    slot.since = this.#now;
  }

  /** Should the pod exist although the watch has not shown it yet, it will be removed as a stray. */
  #doubt(slot: PodSlot, why: string, isFinal: boolean): void {
    if (slot.pod) this.#enter(slot, "starting");
    else {
      this.#slots.delete(slot.name);
      this.#setBack(`Cannot create an executor pod: ${why}`, isFinal);
    }
  }

  #reconcile(pods: readonly PodState[]): void {
    const names = new Set(pods.map(({ name }) => name));
    for (const slot of this.#slots.values().filter(({ name }) => !names.has(name))) {
      // One that has never been seen may be newer than the list.
      if (slot.pod) this.#end(slot, deleted(slot.name));
      else slot.unlistedSince = this.#now;
    }
    for (const pod of pods) this.#see(pod);
  }

  #see(pod: PodState): void {
    const slot = this.#slots.get(pod.name);
    if (!slot) {
      if (!pod.isLeaving && !this.#unwanted.has(pod.name)) this.#unwanted.set(pod.name, this.#now);
      return;
    }
    slot.pod = pod;
    if (pod.isRunning) slot.pullFailingSince = undefined;
    else if (pod.obstacle?.kind === "pull") slot.pullFailingSince ??= this.#now;
    if (pod.exit) this.#end(slot, pod.exit);
  }

  #expire(slot: PodSlot): void {
    const { name, phase, pod, pullFailingSince = Infinity, unlistedSince = Infinity } = slot;
    const isPullOver = pod?.obstacle?.kind === "pull" && this.#now - pullFailingSince >= this.#policy.pullTimeoutMs;
    if (phase === "left" && this.#now - slot.since >= VERDICT_WAIT_MS) {
      this.#end(slot, { outcome: "stopped", reason: `it fell silent, and its pod ${name} does not say why` });
    } else if (!pod && this.#now - unlistedSince >= UNSEEN_WAIT_MS) {
      this.#end(slot, deleted(name));
    } else if (isPending(slot) && (isPullOver || pod?.obstacle?.kind === "hopeless")) {
      this.#retire(slot, deleted(name));
      this.#setBack(`An executor pod ${pod?.obstacle?.why}`, true);
    }
  }

  #end(slot: PodSlot, exit: ContainerExit): void {
    this.#retire(slot, exit);
    if (!isPending(slot)) return;
    const count = exit.outcome === "stopped" ? 0 : this.#startFailures.add(exit.reason);
    const subject = count > 1 ? `${count} executors in a row did not start. The last` : "An executor did not start. It";
    this.#setBack(`${subject} was lost because ${exit.reason}`, count > 0 && this.#startFailures.isAtLimit());
  }

  #retire({ name }: PodSlot, exit: ContainerExit): void {
    invariant(this.#slots.has(name), "a pod ends once");
    this.#slots.delete(name);
    this.#unwanted.set(name, this.#now);
    this.#commands.push({ _tag: "Ended", name, exit });
  }

  /** An application that has an executor at work goes on, whatever becomes of the others. */
  #setBack(message: string, isFinal: boolean): void {
    this.#lastSetback = message;
    this.#pausedUntil = this.#now + Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** this.#setbacks++);
    if (!isFinal || this.#hasFailed || this.#hasExecutor()) return;
    this.#hasFailed = true;
    this.#commands.push({ _tag: "Fail", message });
  }

  #hasExecutor(): boolean {
    return this.#slots.values().some(({ phase }) => phase === "joined");
  }

  /** Executors that have joined are the scheduler's to release, as only it knows which are idle. */
  #resize(): void {
    const staying = [...this.#slots.values()].filter(({ phase, pod }) => phase !== "left" && !pod?.isLeaving);
    const pending = staying.filter(isPending);
    invariant(pending.length <= this.#policy.maxPendingPods, "only so many pods are pending");
    const missing = (this.#hasFailed ? 0 : this.#target) - staying.length;
    const readiness = ({ pod }: PodSlot): number => (pod?.isRunning ? 2 : pod?.obstacle ? 0 : 1);
    const leastReady = pending.toReversed().sort((a, b) => readiness(a) - readiness(b));
    for (const slot of leastReady.slice(0, Math.max(0, -missing)))
      this.#retire(slot, { outcome: "stopped", reason: "it was no longer needed" });
    if (this.#now < this.#pausedUntil) return;
    const creating = pending.filter(({ phase }) => phase === "creating").length;
    const room = (this.#setbacks > 0 ? 1 : CREATES_AT_ONCE) - creating;
    for (let count = Math.min(missing, room, this.#policy.maxPendingPods - pending.length); count > 0; count--) {
      const name = `${this.#policy.prefix}${++this.#named}`;
      this.#slots.set(name, { name, phase: "creating", since: this.#now });
      this.#commands.push({ _tag: "Create", name });
    }
  }

  /** The scheduler speaks up when there is no executor at all. A shortfall is for us to mention. */
  #explain(): void {
    const pending = [...this.#slots.values()].filter(isPending);
    const held = pending.find(({ pod }) => pod?.obstacle);
    const setback = this.#setbacks > 0 ? this.#lastSetback : "";
    const problem = held ? `An executor pod ${held.pod?.obstacle?.why}` : setback;
    const message = problem || (pending.length > 0 ? "Its pods are starting." : "");
    if (message && message !== this.#lastWaiting) this.#commands.push({ _tag: "Waiting", message });
    this.#lastWaiting = message;
    // Messages about the same trouble differ in their pods' numbers.
    const gist = problem.replace(/\d+/g, "");
    const isLasting = held ? this.#now - held.since >= WARN_AFTER_MS : this.#setbacks > 1;
    if (!isLasting || gist === this.#lastWarning || !this.#hasExecutor()) return;
    this.#lastWarning = gist;
    this.#commands.push({ _tag: "Warn", message: `The application has fewer executors than it wants. ${problem}` });
  }
}

function isPending({ phase }: PodSlot): boolean {
  return phase === "creating" || phase === "starting";
}

function deleted(name: string): ContainerExit {
  return { outcome: "stopped", reason: `its pod ${name} was deleted` };
}
