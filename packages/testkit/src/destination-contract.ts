import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { Awaitable, HibanaContext, RDD } from "@hibana/core";
import { TaskContext } from "@hibana/task";
import type { Contract } from "./storage/faults.ts";

/** A new, empty place to save to. */
export interface DestinationUnderTest<T> {
  /** Such as `(rdd) => rdd.saveTo(destination)`. A second call adds to what the first saved. */
  save(rdd: RDD<T>): PromiseLike<unknown>;
  /** What a reader sees there now, in any order. */
  read(): Awaitable<readonly unknown[]>;
}

const PARTITIONS = 4;

type Trouble = "fails" | "failsOnce" | "failsLate" | "hangs";

/** A library's functions travel as their text alone, so this one gets what it needs from its source. */
async function* misbehave<T>(
  this: { TaskContext: typeof TaskContext },
  { items, trouble }: { items: readonly T[]; trouble: Trouble | undefined },
): AsyncGenerator<T> {
  const { attemptNumber, onCompletion, signal } = this.TaskContext.get();
  const fail = (): never => {
    throw new Error("on purpose");
  };
  yield* items.slice(0, items.length / 2);
  if (trouble === "fails" || (trouble === "failsOnce" && attemptNumber === 0)) fail();
  yield* items.slice(items.length / 2);
  if (trouble === "failsLate" && attemptNumber === 0) onCompletion(fail);
  if (trouble === "hangs") await new Promise((resolve) => signal.addEventListener("abort", resolve));
}

/** What every destination must do, checked with real tasks. It needs at least 16 records, and must keep them exactly. */
export function destinationContract<T>(
  sc: HibanaContext,
  open: () => Awaitable<DestinationUnderTest<T>>,
  records: readonly T[],
): Contract {
  const all = sc.parallelize(records, PARTITIONS);
  const check = (body: (place: DestinationUnderTest<T>) => Promise<void>) => async () => body(await open());
  async function holds(place: DestinationUnderTest<T>, expected: readonly T[]): Promise<void> {
    const [found, wanted] = await Promise.all(
      [await place.read(), expected].map((some) => sc.parallelize(some).countByValue()),
    );
    assert.deepEqual(found, wanted);
  }
  const troubled = (trouble: Trouble): RDD<T> => {
    const size = Math.ceil(records.length / PARTITIONS);
    const partitions = Array.from({ length: PARTITIONS }, (_, index) => ({
      items: records.slice(index * size, (index + 1) * size),
      trouble: index === PARTITIONS - 1 ? trouble : undefined,
    }));
    return sc.source(Object.assign({ partitions, compute: misbehave<T> }, { TaskContext }));
  };

  return {
    "saves every record once": check(async (place) => {
      await place.save(all);
      await holds(place, records);
    }),
    "saves nothing for empty partitions, or for no partitions": check(async (place) => {
      await place.save(all.filter(() => false));
      await place.save(sc.emptyRDD());
      await holds(place, []);
    }),
    "leaves out an attempt that fails halfway": check(async (place) => {
      await place.save(troubled("failsOnce"));
      await holds(place, records);
    }),
    "leaves out an attempt that fails after it has written everything": check(async (place) => {
      await place.save(troubled("failsLate"));
      await holds(place, records);
    }),
    "shows nothing of a job that fails, and can be saved to afterwards": check(async (place) => {
      await place.save(all);
      await assert.rejects(async () => place.save(troubled("fails")), /on purpose/);
      await holds(place, records);
      await place.save(all);
      await holds(place, [...records, ...records]);
    }),
    "shows nothing of a job while it runs, or once it is cancelled": check(async (place) => {
      await place.save(all);
      const group = randomUUID();
      const { promise: othersEnded, resolve } = Promise.withResolvers<void>();
      let ended = 0;
      const stop = sc.addListener((event) => event._tag === "TaskEnded" && ++ended === PARTITIONS - 1 && resolve());
      const saving = sc.withJobGroup(group, async () => place.save(troubled("hangs")));
      await Promise.race([othersEnded, saving]).finally(stop);
      await holds(place, records);
      sc.cancelJobGroup(group);
      await assert.rejects(saving, /cancelled/);
      await holds(place, records);
    }),
    "takes two saves at once": check(async (place) => {
      await Promise.all([place.save(all), place.save(all)]);
      await holds(place, [...records, ...records]);
    }),
  };
}
