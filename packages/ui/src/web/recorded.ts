import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { runtime } from "@hibana/runtime";
import type { HistoryOptions } from "../history/inbox.ts";
import type { Reply } from "./reply.ts";

let thread: Worker | undefined;
let last: Promise<unknown> = Promise.resolve();
/** A caller that tires of waiting asks again, and then shares the answer that is on its way. */
const underWay = new Map<string, Promise<Reply>>();

async function ask(request: string): Promise<Reply> {
  thread ??= new Worker(new URL("./recorded-thread.ts", import.meta.url), runtime.threadOptions?.()).once(
    "error",
    () => (thread = undefined),
  );
  thread.unref();
  thread.postMessage(request);
  const [reply] = await once(thread, "message");
  return reply;
}

/** A page of the history in some folder, for a daemon, whose own thread must never wait for SQLite. */
export function recordedPage(history: HistoryOptions, path: string): Promise<Reply> {
  const request = JSON.stringify([history, path]);
  const known = underWay.get(request);
  if (known) return known;
  const reply = last.then(() => ask(request)).finally(() => underWay.delete(request));
  underWay.set(request, reply);
  last = reply.catch(() => {});
  return reply;
}
