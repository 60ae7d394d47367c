import { relocateModules } from "@hibana/closure";
import { serveExecutor } from "@hibana/executor/thread/serve";
import { createTaskRunner } from "@hibana/task/runtime/runner";
import { LocateModule } from "./thread-requests.ts";

// A worker thread of an executor that may not have the driver's packages.
serveExecutor((host, parts) => {
  relocateModules((url) => host.call(LocateModule, url));
  return createTaskRunner(host, parts);
}, true);
