import { randomUUID } from "node:crypto";
import { availableParallelism, hostname } from "node:os";
import { join } from "node:path";
import {
  detachedFolder,
  joinLayer,
  type ManagerPlugin,
  type Messaging,
  runWorker,
  startDetached,
  stopDetached,
  urlOf,
} from "@hibana/cluster";
import {
  Config,
  ConfigError,
  type HibanaError,
  homeFolder,
  integer,
  machineMemoryBytes,
  size,
  text,
} from "@hibana/core";
import { readShuffleFiles, shuffleFolder } from "@hibana/shuffle";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { daemonsOf, installation, providerOf } from "../cluster/providers.ts";
import { readConfigFile, resolveOptions } from "../options.ts";
import { pageAnnouncedIn, serveMasterPage } from "./master-page.ts";
import { command } from "./parse.ts";
import { serveRecordedPages } from "./recorded-pages.ts";
import { EXAMPLE_CLUSTER } from "./run.ts";
import { onTarget, type Target, target } from "./target.ts";

const GIB = 2 ** 30;

const offer = {
  cores: integer(undefined, "Cores for each worker to offer. The default is the machine's.", 1),
  memory: size(undefined, "Memory for each worker to offer, such as 8g. The default is the machine's, less 1g.", "1m"),
};

/** Workers on one machine share it. */
function shareOf(given: { cores?: number; memory?: number }, workers = 1): { cores: number; memoryBytes: number } {
  return {
    cores: given.cores ?? Math.max(1, Math.floor(availableParallelism() / workers)),
    memoryBytes: given.memory ?? Math.max(GIB, Math.floor((machineMemoryBytes() - GIB) / workers)),
  };
}

/** Joins the cluster, and runs a daemon. SIGTERM and SIGINT then complete `signals` in turn, and end no process. */
function asDaemon(
  target: Target,
  run: (daemons: ManagerPlugin, signals: Effect.Effect<void>[]) => Effect.Effect<void, HibanaError, Messaging | Config>,
): Effect.Effect<void, HibanaError> {
  return onTarget(target, (provider, master) =>
    Effect.gen(function* () {
      const daemons = yield* daemonsOf(provider);
      const joined = yield* Layer.build(joinLayer(master));
      const awaited = yield* Effect.replicateEffect(Effect.makeLatch(), 2);
      const signals = awaited.map((latch) => latch.await);
      for (const name of ["SIGTERM", "SIGINT"]) process.on(name, () => awaited.shift()?.unsafeOpen());
      yield* Effect.provide(run(daemons, signals), joined);
    }),
  );
}

export const master = command({
  summary: "Run a master. If another leads, this one stands by.",
  examples: [`${EXAMPLE_CLUSTER} --conf cluster.secretFile=secret.txt`],
  flags: target,
  run: (input) =>
    asDaemon(input, ({ master }, [stop]) =>
      Effect.scoped(Effect.raceFirst(Effect.zipRight(serveMasterPage, master), stop)),
    ),
});

export const worker = command({
  summary: "Run a worker. SIGTERM drains it, and a second one ends it at once.",
  examples: [`${EXAMPLE_CLUSTER} --cores 8 --memory 16g --conf cluster.secretFile=secret.txt`],
  flags: {
    ...target,
    ...offer,
    id: text(undefined, "The worker's id, which no other may have. The default is made up."),
    name: text(undefined, "Its host's name, for locality. The default is the machine's."),
    rack: text(undefined, "Its rack, for locality."),
    "work-dir": text(undefined, "Where it keeps logs. The default is ~/.hibana/work."),
  },
  run({ flags, conf }) {
    const host = flags.name ?? hostname();
    const id = flags.id ?? `worker-${host.replace(/[^\w-]/g, "-").slice(0, 100)}-${randomUUID().slice(0, 8)}`;
    if (!/^\w[\w-]{0,199}$/.test(id))
      return new ConfigError({ message: "--id may hold only letters, digits, _ and -." });
    const agent = {
      node: { id, host, rack: flags.rack, ...shareOf(flags) },
      workDir: flags["work-dir"] ?? homeFolder("work"),
      entry: installation.container,
      shuffleFiles: { read: readShuffleFiles, folder: shuffleFolder },
    };
    return asDaemon({ flags, conf }, (daemons, [drain, stop]) =>
      Effect.scoped(Effect.zipRight(serveRecordedPages(id), Effect.raceFirst(runWorker(daemons, agent, drain), stop))),
    );
  },
});

const up = command({
  summary: "Start NATS, a master and workers on this machine, and print the master URL.",
  examples: ["", "--workers 2 --cores 4 --memory 8g"],
  flags: {
    manager: text("standalone", "The kind of cluster: standalone, yarn, mesos or a plugin's scheme."),
    ...offer,
    workers: integer(1, "How many workers."),
    masters: integer(1, "How many masters.", 1),
    port: integer(0, "The port for NATS. The default is a free one."),
  },
  run: Effect.fnUntraced(function* ({ flags, conf }) {
    const { settings, plugins } = yield* resolveOptions({ conf });
    yield* daemonsOf(yield* providerOf(`${flags.manager}://`, plugins));
    const address = settings.get("cluster.host") ?? "127.0.0.1";
    const options = { ...flags, ...shareOf(flags, flags.workers || 1), address, cli: installation.cli };
    const url = urlOf(yield* Effect.provideService(startDetached(options), Config, settings));
    const folder = detachedFolder();
    yield* Console.log(url);
    const page = pageAnnouncedIn(join(folder, "master-0.log"));
    if (page) yield* Console.error(page);
    yield* Console.error(
      `The cluster is up. Its secret and logs are in ${folder}.\nTry: hibana run --master ${url} job.ts`,
    );
  }),
});

const down = command({
  summary: "Stop what `cluster up` started.",
  examples: [""],
  run: () =>
    Effect.flatMap(stopDetached(), (wasUp) => Console.log(wasUp ? "The cluster is down." : "No cluster was up.")),
});

export const cluster = command({
  summary: "Start (up) or stop (down) a cluster on this machine.",
  examples: ["up", "down"],
  commands: { up, down },
});

export const pod = command({
  summary: "What a pod runs, to become the executor or driver that it was created for.",
  examples: [""],
  operands: [{ name: "scheme", doc: "That of the provider that created it. The default is k8s." }],
  run: Effect.fnUntraced(function* ({ operands: [scheme = "k8s"] }) {
    const provider = yield* providerOf(`${scheme}://`, (yield* readConfigFile()).plugins ?? {});
    return yield* provider.pod?.(installation) ?? new ConfigError({ message: `${scheme}:// creates no pods.` });
  }),
});
