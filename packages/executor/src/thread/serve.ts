import { parentPort, workerData } from "node:worker_threads";
import type { Host, TaskRunner, ThreadPartRefs } from "@hibana/task";
import { MainThreadLink } from "./host.ts";
import { writeOutputDirectly } from "./output.ts";
import { toErrorReport } from "./plain-error.ts";
import { type Sealed, unseal } from "./post.ts";
import type { ToThread } from "./protocol.ts";
import { OutputRelay } from "./relay.ts";

/** Makes this worker thread one of an executor's cores. `isRemote` says that the driver is another process. */
export function serveExecutor(
  createRunner: (host: Host, parts: ThreadPartRefs) => Promise<TaskRunner>,
  isRemote = false,
): void {
  const link = new MainThreadLink(workerData);
  const batches: Extract<ToThread, { _tag: "Run" }>[] = [];
  let runner: TaskRunner;
  let output: OutputRelay | undefined;
  let working = false;
  let crashed = false;

  function crash(thrown: unknown): void {
    if (!crashed) link.tell({ _tag: "Crashed", error: toErrorReport(thrown) });
    crashed = true;
  }

  async function work(): Promise<void> {
    working = true;
    for (let batch = batches.shift(); batch; batch = batches.shift()) {
      link.ahead = batch.ahead;
      for (const [index, launch] of batch.launches.entries()) {
        if (crashed || !link.claim((batch.first + index) | 0, launch.taskId)) break;
        const report = await runner.run(launch);
        // A promise that the task left rejected surfaces now, and is charged to this task rather than the next.
        await new Promise(setImmediate);
        output?.flush();
        if (!crashed) link.post({ _tag: "Report", report });
      }
    }
    link.ahead = undefined;
    working = false;
    link.ring();
  }

  async function receive(message: ToThread): Promise<void> {
    switch (message._tag) {
      case "Setup":
        output = new OutputRelay(link.host(message.setup), isRemote);
        runner = await createRunner(link.host(message.setup), message.setup.parts);
        return link.tell({ _tag: "Ready" });
      case "Run":
        batches.push(message);
        return working ? undefined : work();
      case "Abort":
        return working && link.isCancelled() ? runner.abort() : undefined;
      case "Reply":
        return link.settle(message.id, message.reply);
      case "Forget":
        return runner.forget(message.objectKeys);
      case "Dispose":
        output?.close();
        await runner.dispose();
        return link.tell({ _tag: "Disposed" });
      case "Exit":
        process.exit(1);
    }
  }

  writeOutputDirectly();
  process.on("uncaughtException", crash);
  process.on("unhandledRejection", crash);
  parentPort?.on("message", (sealed: Sealed<ToThread>) => void receive(unseal(sealed)).catch(crash));
}
