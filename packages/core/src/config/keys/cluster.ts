import { duration, flag, integer, secret, size, text } from "../setting.ts";

export const clusterKeys = {
  "local.executors": integer(1, "Executors in local mode, each with the master's cores and its own pretend host.", 1),
  "localCluster.manager": text("standalone", "The scheme of the manager that local-cluster[…] starts."),

  "cores.max": integer(undefined, "The most cores that the application takes from a cluster.", 1),
  "executor.cores": integer(undefined, "Cores for each executor. The default is all that a worker can give.", 1),
  "executor.instances": integer(undefined, "The most executors that the application takes from a cluster.", 1),
  "yarn.queue": text("default", "The queue that the application joins, under a manager that has queues."),
  "executorEnv.*": { ...text(undefined, "An environment variable for executors."), secret: true },
  "driver.cores": integer(1, "Cores for a driver that runs on a worker.", 1),
  "driver.memory": size("1g", "Memory set aside for a driver that runs on a worker.", "1m"),
  "driver.port": integer(0, "The port on which the driver hears from executors. 0 picks a free one."),
  "driver.timeout": duration("120s", "How long executors wait for a silent driver before they exit."),
  "executor.heartbeatInterval": duration("1s", "How often executors, drivers and workers show that they are alive."),
  "network.timeout": duration("30s", "How long an executor may be silent before it counts as lost."),

  "cluster.connectTimeout": duration("15s", "How long to wait for NATS, and then for a master, at the start."),
  "cluster.host": text(undefined, "The address at which others reach this machine. The default is the one NATS sees."),
  "cluster.bindAddress": text(undefined, "The address to listen on, where that differs from cluster.host."),
  "cluster.secret": secret("The NATS token. The default is the HIBANA_SECRET environment variable."),
  "cluster.secretFile": text(undefined, "A file that holds the NATS token."),
  "nats.credentials": text(undefined, "A NATS credentials file, to use in place of a token."),
  "nats.server": text(undefined, "The nats-server program for local clusters. The default is to look for it."),
  "nats.replicas": integer(1, "Copies of the masters' state, when NATS itself is a cluster.", 1),
  "ssl.ca": text(undefined, "The certificate authority's PEM file. With ssl.cert and ssl.key, it turns on TLS."),
  "ssl.cert": text(undefined, "This machine's certificate, as a PEM file."),
  "ssl.key": text(undefined, "This machine's private key, as a PEM file."),

  "deploy.defaultCores": integer(undefined, "On a master: the cores for an application without cores.max.", 1),
  "deploy.spreadOut": flag(true, "On a master: spread an application over workers, rather than fill each in turn."),
  "deploy.maxExecutorRetries": integer(10, "On a master: executor failures in a row that end an application.", 1),
  "deploy.retainedJobs": integer(200, "On a master: how many ended applications and drivers it remembers."),
  "master.leaseTimeout": duration("3s", "On a master: how long the leader may be silent before a standby leads."),
  "worker.timeout": duration("15s", "On a master: how long a worker may be silent before it counts as lost."),
  "worker.drainTimeout": duration("30s", "On a worker: how long running work may go on after SIGTERM."),
  "worker.cleanup.appDataTtl": duration("7d", "On a worker: how long the logs of ended applications are kept."),
};
