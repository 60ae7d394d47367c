import { statSync } from "node:fs";
import { parentPort } from "node:worker_threads";
import { History } from "../history/history.ts";
import { type HistoryOptions, inboxOf } from "../history/inbox.ts";
import { type Reply, textReply } from "./reply.ts";
import { runsSite } from "./runs-site.ts";

async function page(options: HistoryOptions, path: string): Promise<Reply> {
  // Reading a history also writes to it, and another user could not open what this one had written.
  const inbox = statSync(inboxOf(options.dir), { throwIfNoEntry: false });
  if (!inbox || inbox.uid !== (process.getuid?.() ?? inbox.uid)) return textReply(404, "The history is not here.");
  const history = new History(options);
  return runsSite(history)(new URL(path, "http://localhost")).finally(() => history.close());
}

parentPort?.on("message", async (request: string) => {
  const [options, path] = JSON.parse(request);
  parentPort?.postMessage(await page(options, path).catch((error) => textReply(500, (error.cause ?? error).message)));
});
