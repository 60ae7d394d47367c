import "./settings.ts";
import { type ClusterProvider, type ManagerPlugin, natsProvider, runMaster, serveAsWorker } from "@hibana/cluster";
import { Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import { serveAsFramework } from "./driver-role.ts";
import { mesosMaster } from "./master.ts";
import { Master, Saved } from "./protocol.ts";

export { CoarseFramework } from "./coarse.ts";
export { FineFramework } from "./fine.ts";
export { mesosMaster };

export const mesosManager: ManagerPlugin = {
  master: Effect.flatMap(Config, (config) => {
    const policy = {
      weights: new Map(Object.entries(config.family("mesos.weight.*"))),
      offerTimeoutMs: config.get("mesos.offerTimeout"),
    };
    return runMaster({
      channel: Master,
      saved: Saved,
      start: (term, saved, common) => mesosMaster(term, saved, { ...common, ...policy }),
    });
  }),
  worker: serveAsWorker,
  application: serveAsFramework,
};

export const mesosProvider: ClusterProvider = natsProvider("mesos", mesosManager);
