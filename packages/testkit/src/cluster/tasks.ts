// What the contract's jobs run. A library's functions travel as their text alone, so these use nothing but globals.

export type Pair = [key: number, value: number];

/** A partition, and the thread that computed it. */
export interface Stamped<Item> {
  readonly pid: number;
  readonly thread: string;
  readonly items: readonly Item[];
}

/** It takes a moment, so that one executor does not run every task. */
export async function* stamp<Item>(items: Iterable<Item>): AsyncGenerator<Stamped<Item>> {
  const { process, setTimeout } = globalThis;
  const host = process.getBuiltinModule("node:os").hostname();
  const { threadId } = process.getBuiltinModule("node:worker_threads");
  await new Promise((resolve) => setTimeout(resolve, 40));
  yield { pid: process.pid, thread: `${host} ${process.pid} ${threadId}`, items: [...items] };
}

/** Never ends on the doomed thread. */
export async function* hangOn<Item>(stamps: Iterable<Stamped<Item>>, doomed: Iterable<string>): AsyncGenerator<Item> {
  const [{ thread, items }] = stamps;
  if ([...doomed].includes(thread)) await new Promise((resolve) => globalThis.setTimeout(resolve, 2 ** 30));
  yield* items;
}
