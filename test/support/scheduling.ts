import { afterEach } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inProcessTransportLayer, LocalExecutors, localClusterManagerLayer } from "@hibana/executor";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { createContext } from "hibana";
import { executorServices } from "../../packages/hibana/src/executor-services.ts";

export async function until(condition) {
  while (!condition()) await Bun.sleep(5);
}

/** Gives the function that starts a context, with its events and a scratch folder. Both go when the test ends. */
export function useApplications() {
  const cleanUps = [];
  afterEach(async () => {
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  });
  return async ({ cores = 2, executors = 1, conf = {}, plugins = {} } = {}) => {
    const dir = mkdtempSync(join(tmpdir(), "hibana-scheduling-"));
    cleanUps.push(() => rmSync(dir, { recursive: true }));
    let local = null;
    const clusterManager = localClusterManagerLayer({ cores, executors, services: executorServices }).pipe(
      Layer.tap((services) => Effect.sync(() => (local = Context.get(services, LocalExecutors)))),
      Layer.provideMerge(inProcessTransportLayer),
    );
    const sc = await createContext({
      conf: typeof conf === "function" ? conf(dir) : conf,
      plugins: { clusterManager, ...plugins },
    });
    cleanUps.push(() => sc.stop());
    const events = [];
    sc.addListener((event) => events.push(event));
    return {
      sc,
      dir,
      events,
      heard: (tag) => events.filter(({ _tag }) => _tag === tag),
      executorIds: () => local.ids(),
      crash: (executorId) => Effect.runPromise(local.crash(executorId)),
    };
  };
}
