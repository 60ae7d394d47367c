import { randomUUID } from "node:crypto";
import { availableParallelism, hostname } from "node:os";
import { join, resolve } from "node:path";
import * as Command from "@effect/cli/Command";
import * as Options from "@effect/cli/Options";
import { Messaging, runWorker, startDetached, stopDetached, urlOf } from "@hibana/cluster";
import { Config, ConfigError, settingOf } from "@hibana/core";
import { machineMemoryBytes } from "@hibana/executor";
import { readShuffleFiles, shuffleFolder } from "@hibana/shuffle";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Option from "effect/Option";
import { cli, homeFolder, loadManager } from "../cluster/managers.ts";
import { pageAnnouncedIn, serveMasterPage } from "./master-page.ts";
import { conf, manager, onTarget, optional, settingsFrom, target } from "./settings.ts";

const GIB = 2 ** 30;

function count(name: string, description: string, least = 1): Options.Options<number | undefined> {
  const enough = Option.liftPredicate((value: number) => value >= least);
  return optional(Options.filterMap(Options.integer(name), enough, `--${name} must be ${least} or more.`), description);
}

const asBytes = (text: string): Option.Option<number> =>
  Option.fromNullable(settingOf("executor.memory")?.parse(text) as number);

const size = {
  cores: count("cores", "Cores for each worker to offer. The default is the machine's."),
  memory: optional(
    Options.filterMap(Options.text("memory"), asBytes, '--memory must be a size such as "512m" or "8g".'),
    "Memory for each worker to offer, such as 8g. The default is the machine's, less 1g.",
  ),
};

/** Workers on one machine share it. */
function shareOf(
  given: { cores: number | undefined; memory: number | undefined },
  workers = 1,
): { cores: number; memoryBytes: number } {
  return {
    cores: given.cores ?? Math.max(1, Math.floor(availableParallelism() / workers)),
    memoryBytes: given.memory ?? Math.max(GIB, Math.floor((machineMemoryBytes() - GIB) / workers)),
  };
}

/** From now on, SIGTERM and SIGINT do not end the process, but complete these in turn. */
function catchSignals(): { readonly first: Effect.Effect<void>; readonly second: Effect.Effect<void> } {
  const [first, second] = [0, 1].map(() => Effect.runSync(Deferred.make<void>()));
  let heard = 0;
  for (const signal of ["SIGTERM", "SIGINT"])
    process.on(signal, () => Deferred.unsafeDone(heard++ ? second : first, Exit.void));
  return { first: Deferred.await(first), second: Deferred.await(second) };
}

const plugin = Effect.flatMap(Messaging, ({ cluster }) => loadManager(cluster.manager));

export const master = Command.make("master", target, (options) =>
  onTarget(
    options,
    Effect.flatMap(plugin, ({ master }) =>
      Effect.scoped(Effect.raceFirst(Effect.zipRight(serveMasterPage, master), catchSignals().first)),
    ),
  ),
);

const workerOptions = {
  ...target,
  ...size,
  id: optional(Options.text("id"), "The worker's id, which no other may have. The default is made up."),
  name: optional(Options.text("name"), "Its host's name, for locality. The default is the machine's."),
  rack: optional(Options.text("rack"), "Its rack, for locality."),
  workDir: optional(Options.text("work-dir"), "Where it keeps logs. The default is ~/.hibana/work."),
};

export const worker = Command.make("worker", workerOptions, (options) =>
  Effect.gen(function* () {
    const host = options.name ?? hostname();
    const id = options.id ?? `worker-${host.replace(/[^\w-]/g, "-").slice(0, 100)}-${randomUUID().slice(0, 8)}`;
    if (!/^\w[\w-]{0,199}$/.test(id))
      return yield* new ConfigError({ message: "--id may hold only letters, digits, _ and -." });
    const agent = {
      node: { id, host, rack: options.rack, ...shareOf(options) },
      workDir: options.workDir ?? homeFolder("work"),
      entry: new URL("../cluster/container.ts", import.meta.url),
      shuffleFiles: { read: readShuffleFiles, folder: shuffleFolder },
    };
    const serve = Effect.flatMap(plugin, (manager) => {
      const { first, second } = catchSignals();
      return Effect.raceFirst(runWorker(manager, agent, first), second);
    });
    yield* onTarget(options, serve);
  }),
);

const upOptions = {
  manager,
  conf,
  ...size,
  workers: count("workers", "How many workers. The default is 1.", 0),
  masters: count("masters", "How many masters. The default is 1."),
  port: count("port", "The port for NATS. The default is a free one."),
};

const up = Command.make("up", upOptions, (options) =>
  Effect.gen(function* () {
    const { manager = "standalone", workers = 1, masters = 1, port = 0 } = options;
    const folder = resolve(homeFolder("cluster"));
    const address = (yield* Config).get("cluster.host") ?? "127.0.0.1";
    const cluster = yield* startDetached({
      folder,
      address,
      port,
      manager,
      masters,
      workers,
      cli,
      ...shareOf(options, workers || 1),
    });
    console.log(urlOf(cluster));
    const page = pageAnnouncedIn(join(folder, "master-0.log"));
    if (page) console.error(page);
    console.error(
      `The cluster is up. Its secret and logs are in ${folder}.\nTry: hibana run --master ${urlOf(cluster)} job.ts`,
    );
  }).pipe(Effect.provideServiceEffect(Config, settingsFrom(options.conf))),
).pipe(Command.withDescription("Start NATS, a master and workers on this machine, and print the master URL."));

const down = Command.make("down", {}, () =>
  Effect.map(stopDetached(homeFolder("cluster")), (wasUp) =>
    console.log(wasUp ? "The cluster is down." : "No cluster was up."),
  ),
).pipe(Command.withDescription("Stop what `cluster up` started."));

export const cluster = Command.make("cluster").pipe(Command.withSubcommands([up, down]));
