import { deepStrictEqual } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import type { EventOf, HibanaContext, HibanaEvent, RDD } from "@hibana/core";
import { hangOn, type Pair, stamp } from "./tasks.ts";

const PATIENCE_MS = 60_000;
const KEYS = 500;
const ROUNDS = 40;
const PARTITIONS = 6;

export interface RunningExecutor {
  readonly id: string;
  readonly host: string;
  /** Its process, on its own host. */
  readonly pid: number;
}

/** `what` completes "The cluster manager never …". */
export async function eventually<Value>(
  what: string,
  look: () => Value | Promise<Value>,
): Promise<Exclude<Value, false | undefined>> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(10)) {
    const value = await look();
    if (value) return value as Exclude<Value, false | undefined>;
  }
  throw new Error(`The cluster manager never ${what}.`);
}

/** A context, with what it has told its listeners. */
export class WatchedApplication {
  readonly sc: HibanaContext;
  readonly #events: HibanaEvent[] = [];

  constructor(sc: HibanaContext) {
    this.sc = sc;
    sc.addListener((event) => this.#events.push(event));
  }

  heard<Tag extends HibanaEvent["_tag"]>(tag: Tag): EventOf<Tag>[] {
    return this.#events.filter((event): event is EventOf<Tag> => event._tag === tag);
  }

  /** Runs jobs until one has used that many executors, and gives those. */
  spreadOver(count: number): Promise<(RunningExecutor & { readonly thread: string })[]> {
    return eventually(`gave ${count} executors to one job`, async () => {
      const earlier = this.heard("TaskEnded").length;
      const stamps = await this.sc.range(0, 8, 1, 8).mapPartitions(stamp).collect();
      const tasks = this.heard("TaskEnded")
        .slice(earlier)
        .filter(({ status }) => status === "succeeded");
      const executors = new Map(
        tasks.map(({ task: { executorId: id, host, partition } }) => [id, { id, host, ...stamps[partition] }]),
      );
      return executors.size >= count && [...executors.values()];
    });
  }

  sums(): RDD<Pair> {
    const pairs = Array.from({ length: KEYS * ROUNDS }, (_, value): Pair => [value % KEYS, value]);
    return this.sc.parallelize(pairs, PARTITIONS).reduceByKey((a, b) => a + b, PARTITIONS);
  }

  async checkSums(sums: RDD<Pair>): Promise<void> {
    const expected = Array.from({ length: KEYS }, (_, key) => [key, ROUNDS * key + (KEYS * ROUNDS * (ROUNDS - 1)) / 2]);
    deepStrictEqual(
      (await sums.collect()).sort(([a], [b]) => a - b),
      expected,
    );
  }

  /** Runs a shuffle, and strikes an executor while it runs a reducer that cannot end otherwise. Gives that executor. */
  async survive(strike: (executor: RunningExecutor) => unknown): Promise<RunningExecutor> {
    const [victim] = await this.spreadOver(2);
    const doomed = this.sc.parallelize(Array<string>(PARTITIONS).fill(victim.thread), PARTITIONS);
    await eventually("gave a reducer to an executor that had room", async () => {
      const earlierStages = this.heard("StageSubmitted").length;
      const held = Promise.withResolvers<boolean>();
      const stopListening = this.sc.addListener((event) => {
        if (event._tag !== "TaskStarted" || event.task.executorId !== victim.id) return;
        if (event.task.stageId === this.heard("StageSubmitted")[earlierStages + 1]?.stage.stageId) held.resolve(true);
      });
      const result = this.checkSums(this.sums().mapPartitions(stamp).zipPartitions(doomed, hangOn));
      const isHeld = await Promise.race([held.promise, result]).finally(stopListening);
      await Promise.all([result, isHeld && strike(victim)]);
      return isHeld === true;
    });
    const reports = (): number =>
      this.heard("ExecutorRemoved").filter(({ executorId }) => executorId === victim.id).length;
    // A failed fetch may let the job finish before the manager knows what became of the executor.
    await eventually("reported the lost executor", () => reports() > 0);
    deepStrictEqual(reports(), 1, "A lost executor must be reported once.");
    return victim;
  }
}
