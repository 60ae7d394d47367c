import type { Settings } from "@hibana/core";
import {
  declareSettings,
  derived,
  duration,
  flag,
  integer,
  secret,
  size,
  text,
  unset,
} from "@hibana/core/config/setting";

export function defaultSecret(settings: Settings): string | undefined {
  return (settings.get("cluster.secretFile") === undefined && process.env.HIBANA_SECRET?.trim()) || undefined;
}

export const clusterSettings = declareSettings({
  "localCluster.manager": text(
    "standalone",
    "The manager that local-cluster[…] starts: standalone, yarn, mesos or a plugin's.",
  ),

  "cores.max": integer(unset("no limit"), "The most cores that the application takes from a cluster.", 1),
  "executor.cores": integer(
    unset("all that a worker can give; 1 under yarn and Kubernetes"),
    "Cores for each executor.",
    1,
  ),
  "executor.instances": integer(
    unset("no limit; 2 under yarn and Kubernetes, without cores.max"),
    "The most executors that the application takes from a cluster.",
    1,
  ),
  "executorEnv.*": { ...text(undefined, "An environment variable for executors."), secret: true },
  "driverEnv.*": { ...text(undefined, "An environment variable for a submitted driver."), secret: true },
  "driver.cores": integer(1, "Cores for a driver that runs on a worker.", 1),
  "driver.memory": size("1g", "Memory set aside for a driver that runs on a worker.", "1m"),
  "driver.port": integer(0, "The port on which the driver hears from executors. 0 picks a free one."),
  "driver.timeout": duration("120s", "How long executors wait for a silent driver before they exit."),
  "executor.heartbeatInterval": duration("1s", "How often executors, drivers and workers show that they are alive."),
  "network.timeout": duration("30s", "How long an executor may be silent before it counts as lost."),

  "cluster.connectTimeout": duration("15s", "How long to wait for NATS, and then for a master, at the start."),
  "cluster.host": text(
    unset("the address that NATS or Kubernetes sees"),
    "The address at which others reach this machine.",
  ),
  "cluster.bindAddress": text(
    derived("cluster.host", (settings): string | undefined => settings.get("cluster.host")),
    "The address to listen on.",
  ),
  "cluster.secret": secret(
    "The NATS token.",
    derived("HIBANA_SECRET, unless there is a cluster.secretFile", defaultSecret),
  ),
  "cluster.secretFile": text(undefined, "A file that holds the NATS token."),
  "nats.credentials": text(undefined, "A NATS credentials file, to use in place of a token."),
  "nats.server": text(unset("the one that is found"), "The nats-server program for local clusters."),
  "nats.replicas": integer(1, "On a master: copies of its state and of submitted code, in a NATS cluster.", 1),
  "nats.tlsFirst": flag(false, "Start TLS before NATS's greeting, for a server that has handshake_first."),
  "ssl.ca": text(undefined, "The certificate authority's PEM file. With ssl.cert and ssl.key, it turns on TLS."),
  "ssl.cert": text(undefined, "This machine's certificate, as a PEM file."),
  "ssl.key": text(undefined, "This machine's private key, as a PEM file."),

  "deploy.retainedJobs": integer(200, "On a master: how many ended applications and drivers it remembers."),
  "master.leaseTimeout": duration("3s", "On a master: how long the leader may be silent before a standby leads."),
  "worker.timeout": duration("15s", "On a master: how long a worker may be silent before it counts as lost."),
  "worker.drainTimeout": duration("30s", "On a worker: how long running work may go on after SIGTERM."),
  "worker.cleanup.appDataTtl": duration("7d", "On a worker: how long the logs of ended applications are kept."),
});

declare global {
  interface HibanaSettings {
    cluster: typeof clusterSettings;
  }
}
