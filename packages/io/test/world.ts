import { setImmediate as nextTurn } from "node:timers/promises";
import { seededRandom } from "@hibana/task";
import * as Clock from "effect/Clock";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Random from "effect/Random";
import { Owners } from "../src/driver/owner.ts";

/** The "plugin" by which a simulated process reaches its store. */
export const given = (store) => store;

const START = Date.now();
const STEP_MS = 2;
const PAGE = 3;

/**
 * Processes that share one store in memory, on a virtual clock. Each step on the store waits for its turn, which a seed
 * picks. A `"disk"` renames in one step. An `"s3"` copies and then deletes, lists in pages, and gives equal contents one
 * version. A `"plain"` store has only the required methods.
 */
export class World {
  files = new Map();
  now = 0;
  trace = [];
  #waiting = [];
  #timers = new Set();
  #processes = [];
  #serial = 0;

  constructor(kind, seed) {
    this.kind = kind;
    this.seed = seed;
    this.random = seededRandom(seed, 0);
  }

  put(path, text) {
    this.files.set(path, { text, version: this.kind === "s3" ? `"${text}"` : String(++this.#serial) });
  }

  /** A fault is `{ at, kind }`, and strikes the process's step with that number. */
  spawn(name, host, program, faults = []) {
    const process = {
      name,
      host,
      faults,
      steps: 0,
      pausedUntil: 0,
      failures: 0,
      claims: new Map(),
      outcome: undefined,
    };
    this.#processes.push(process);
    const stores = { mem: { module: import.meta.url, export: "given", options: this.#storeOf(process) } };
    const run = program(stores).pipe(
      Effect.provideService(Owners, this.#claimsOf(process)),
      Effect.withClock(this.#clock),
      Effect.withRandom(Random.make(`${this.seed} ${name}`)),
    );
    Effect.runFork(run).addObserver((exit) => {
      process.outcome ??= exit;
    });
    return process;
  }

  /** Runs until every process has ended or been killed. */
  async run() {
    for (let idle = 0; ; ) {
      await nextTurn();
      if (this.#processes.every(({ outcome }) => outcome)) return;
      if (this.now > 3_600_000 || idle > 10_000) throw new Error("The processes are stuck.");
      const ready = this.#waiting.filter(({ process }) => process.pausedUntil <= this.now);
      const wakings = [
        ...[...this.#timers].map(({ at }) => at),
        ...this.#waiting.map(({ process }) => process.pausedUntil),
      ];
      if (ready.length > 0) this.#take(ready[Math.floor(this.random() * ready.length)]);
      else if (wakings.length > 0) this.now = Math.max(this.now, Math.min(...wakings));
      else idle++;
      for (const timer of [...this.#timers].filter(({ at }) => at <= this.now)) {
        this.#timers.delete(timer);
        timer.wake();
      }
    }
  }

  #take(step) {
    const { process, label, act, resolve, reject } = step;
    const kind = process.faults.find(({ at }) => at === process.steps)?.kind;
    process.steps++;
    this.now += STEP_MS;
    this.trace.push(`${this.now} ${process.name} ${label}${kind ? ` (${kind})` : ""}`);
    if (kind === "pause" || kind === "sleep") {
      process.pausedUntil = this.now + (kind === "pause" ? 2000 : 100_000);
      return;
    }
    if (kind === "kill") process.outcome = "killed";
    this.#waiting = this.#waiting.filter((other) => other !== step && other.process.outcome !== "killed");
    if (kind === "kill") return;
    if (kind === "outage") process.failures = Infinity;
    if (kind === "throttle") return reject(Object.assign(new Error("slow down"), { retryForMs: 60_000 }));
    if (kind === "fail" || process.failures > 0) return reject(new Error("the store failed"));
    try {
      const value = act();
      if (kind === "loseReply") throw new Error("the reply was lost");
      resolve(value);
    } catch (error) {
      reject(error);
    }
  }

  #clock = {
    [Clock.ClockTypeId]: Clock.ClockTypeId,
    unsafeCurrentTimeMillis: () => this.now,
    unsafeCurrentTimeNanos: () => BigInt(Math.round(this.now)) * 1_000_000n,
    currentTimeMillis: Effect.sync(() => this.now),
    currentTimeNanos: Effect.sync(() => this.#clock.unsafeCurrentTimeNanos()),
    sleep: (duration) =>
      Effect.async((resume) => {
        const timer = { at: this.now + Duration.toMillis(duration), wake: () => resume(Effect.void) };
        this.#timers.add(timer);
        return Effect.sync(() => this.#timers.delete(timer));
      }),
  };

  #claimsOf(process) {
    return {
      claim: () => {
        const serial = (++this.#serial).toString(16).padStart(8, "0");
        const name = `_temporary-0000000${process.host}-${this.#processes.indexOf(process)}-${START}-${serial}`;
        process.claims.set(name, "running");
        return { name, jobId: serial, release: () => process.claims.set(name, "dead") };
      },
      ownerOf: (name) => {
        const owner = this.#processes.find(({ claims }) => claims.has(name));
        if (owner === process) return process.claims.get(name);
        if (owner?.host !== process.host) return "unknown";
        return owner.outcome ? "dead" : "running";
      },
    };
  }

  #storeOf(process) {
    const { files, kind } = this;
    const step = (label, act) =>
      new Promise((resolve, reject) => {
        if (process.outcome !== "killed") this.#waiting.push({ process, label, act, resolve, reject });
      });
    const below = (folder) => [...files.keys()].filter((path) => path.startsWith(`${folder}/`)).sort();
    const entry = (path) => {
      const file = files.get(path);
      if (file) return { path, isFolder: false, size: file.text.length, version: file.version };
      const isLink = kind === "plain" ? undefined : false;
      return below(path).length > 0 ? { path, isFolder: true, size: 0, version: "", isLink } : undefined;
    };
    const copy = (from, to) => {
      if (!files.has(from)) throw new Error(`${from} does not exist`);
      files.set(to, files.get(from));
    };
    const store = {
      stat: (path) => step(`stat ${path}`, () => entry(path)),
      async list(folder, deep, prefix = "") {
        const childOf = (path) =>
          deep && kind === "s3" ? path : `${folder}/${path.slice(folder.length + 1).split("/")[0]}`;
        const names = () =>
          [...new Set(below(folder).map(childOf))].filter((path) => path.startsWith(`${folder}/${prefix}`));
        const found = [];
        for (let size = kind === "s3" ? PAGE : Infinity; ; ) {
          const after = found.at(-1)?.path ?? "";
          const page = await step(`list ${folder}`, () =>
            names()
              .sort()
              .filter((path) => path > after)
              .slice(0, size)
              .map(entry),
          );
          found.push(...page);
          if (page.length < size) return found;
        }
      },
      open: (file) =>
        step(`open ${file.path}`, () => {
          const stored = files.get(file.path);
          if (stored?.version !== file.version) throw new Error(`${file.path} has changed`);
          const chunks = [Buffer.from(stored.text)];
          return { read: () => chunks.pop(), close() {} };
        }),
      create: (path) => {
        const pieces = [];
        return {
          write: (bytes) => pieces.push(bytes),
          close: () => step(`write ${path}`, () => this.put(path, pieces.join(""))),
          abort() {},
        };
      },
      async move(from, to) {
        if (kind !== "s3") return step(`move ${from} ${to}`, () => [copy(from, to), files.delete(from)]);
        await step(`copy ${from} ${to}`, () => copy(from, to));
        await step(`remove ${from}`, () => files.delete(from));
      },
      async remove(path) {
        const inside = await step(`remove ${path}`, () => (files.delete(path) ? [] : below(path)));
        for (const file of inside) await step(`remove ${file}`, () => files.delete(file));
      },
    };
    const createNew = (path, bytes) => step(`create ${path}`, () => !files.has(path) && !this.put(path, String(bytes)));
    return kind === "plain" ? store : { ...store, createNew };
  }
}
