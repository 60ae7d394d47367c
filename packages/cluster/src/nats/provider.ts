import { join } from "node:path";
import { Config, ConfigError, type HibanaError, makeSettings } from "@hibana/core";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { driverLinkLayer, linkedClusterManagerLayer } from "../driver/link.ts";
import { SECRET_FILE } from "../local/daemons.ts";
import { detachedFolder, findDetached } from "../local/detached.ts";
import type { ManagerPlugin } from "../plugin.ts";
import type { ClusterLayer, ClusterProvider } from "../provider.ts";
import { natsAdmin } from "./admin.ts";
import { Messaging, messagingLayer } from "./messaging.ts";

type JoinLayer = Layer.Layer<Messaging, HibanaError, Config>;

const SERVER = /^(\[[\da-f:]+\]|[\w.-]+):\d{1,5}$/i;

/** A master URL for a message. What comes before an @ is a password. */
export function withoutPassword(master: string): string {
  return master.replace(/\/\/.*@/, "//…@");
}

/** Joins the cluster at `scheme://host:port,…`. The one that `hibana cluster up` started needs no secret from its user. */
export function joinLayer(master: string): JoinLayer {
  const [, manager, list = ""] = /^(.*?):\/\/(.*?)\/?$/.exec(master) ?? [];
  const servers = list.split(",").map((server) => server.trim());
  if (!servers.every((server) => SERVER.test(server))) {
    const message = `Bad master "${withoutPassword(master)}": expected NATS servers, as in ${manager}://host:4222,other:4222.`;
    return Layer.fail(new ConfigError({ message }));
  }
  const withSecret = Effect.flatMap(Config, (config) => {
    const isOwn = findDetached()?.servers.join() === servers.join();
    return makeSettings(isOwn ? { "cluster.secretFile": join(detachedFolder(), SECRET_FILE) } : {}, config.written);
  });
  return Layer.provide(messagingLayer({ manager, servers }), Layer.effect(Config, withSecret));
}

/** A driver's part in the cluster that `joined` joins. */
export function driverLayer({ application }: ManagerPlugin, joined: JoinLayer): ClusterLayer {
  const link = Layer.unwrapEffect(Effect.map(Messaging, ({ network }) => driverLinkLayer(network)));
  return linkedClusterManagerLayer(application).pipe(Layer.provideMerge(link), Layer.provide(joined));
}

/** The provider of a manager whose masters, workers and drivers meet at NATS servers. */
export function natsProvider(scheme: string, daemons: ManagerPlugin): ClusterProvider {
  return {
    scheme,
    daemons,
    layer: (master) => driverLayer(daemons, joinLayer(master)),
    admin: (master) => Effect.map(Layer.build(joinLayer(master)), (it) => natsAdmin(Context.get(it, Messaging))),
  };
}
