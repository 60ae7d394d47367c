import { appendFileSync } from "node:fs";
import { heapShuffleClient } from "./heap-shuffle-thread.ts";

export function note(log, plugin) {
  appendFileSync(log, `${plugin} ${process.pid}\n`);
}

/** The service, with one method that notes its calls. */
export function noting(log, plugin, service, method) {
  const noted = (...args) => {
    note(log, plugin);
    return service[method](...args);
  };
  return { ...service, [method]: noted };
}

export const shuffleClient = (host, { log }) => noting(log, "shuffleManager", heapShuffleClient(host), "writer");
