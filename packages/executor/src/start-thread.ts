import { MessageChannel, type MessagePort, Worker } from "node:worker_threads";
import { runtime } from "@hibana/runtime";
import { Cell, type ThreadData } from "./thread/protocol.ts";

/** A worker thread that is loading its code, and belongs to no executor yet. */
export interface StartedThread {
  readonly worker: Worker;
  readonly cells: Int32Array;
  readonly mail: MessagePort;
  /** Gives the error that ended the thread, or else its exit code. */
  readonly ended: Promise<Error | number>;
}

/** Threads beyond these start when tasks need them. */
export const EAGER_THREADS = 4;

const standardEntry = new URL("./thread/main.ts", import.meta.url);
const spares: StartedThread[] = [];

function start(entry: URL): StartedThread {
  const { port1, port2 } = new MessageChannel();
  const cells = new Int32Array(new SharedArrayBuffer(4 * Object.keys(Cell).length));
  const workerData: ThreadData = { cells, mail: port2 };
  const worker = new Worker(entry, { ...runtime.threadOptions?.(), workerData, transferList: [port2] });
  const ended = new Promise<Error | number>((resolve) => worker.on("error", resolve).on("exit", resolve));
  worker.unref();
  return { worker, cells, mail: port1, ended };
}

/** Lets threads load while the main thread loads the rest of the engine. This module imports nothing heavy. */
export function warmThreads(cores: number): void {
  while (spares.length < Math.min(cores, EAGER_THREADS)) spares.push(start(standardEntry));
}

export function startThread(entry?: URL): StartedThread {
  return entry ? start(entry) : (spares.shift() ?? start(standardEntry));
}
