import { parentPort, workerData } from "node:worker_threads";
import { openDatabase } from "./database.ts";
import type { HistoryOptions } from "./inbox.ts";
import { ingest } from "./ingest.ts";

// A driver's writing thread. It answers each message with `null`, or with why the history cannot be written.

const options: HistoryOptions = workerData;

async function write(): Promise<void> {
  const database = openDatabase(options.dir);
  await ingest(database, options).finally(database.close);
}

parentPort?.on("message", () =>
  write().then(
    () => parentPort?.postMessage(null),
    (error) => parentPort?.postMessage((error.cause ?? error).message),
  ),
);
