import "./settings.ts";
import { type ClusterProvider, type ManagerPlugin, natsProvider, runMaster, serveAsWorker } from "@hibana/cluster";
import { Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import { serveAsApplication } from "./application-role.ts";
import { standaloneMaster } from "./master.ts";
import { Master, Saved } from "./protocol.ts";

export { standaloneMaster };

export const standaloneManager: ManagerPlugin = {
  master: Effect.flatMap(Config, (config) => {
    const policy = {
      spreadOut: config.get("deploy.spreadOut"),
      defaultCores: config.get("deploy.defaultCores"),
      maxExecutorRetries: config.get("deploy.maxExecutorRetries"),
    };
    return runMaster({
      channel: Master,
      saved: Saved,
      start: (term, saved, common) => standaloneMaster(term, saved, { ...common, ...policy }),
    });
  }),
  worker: serveAsWorker,
  application: serveAsApplication,
};

export const standaloneProvider: ClusterProvider = natsProvider("standalone", standaloneManager);
