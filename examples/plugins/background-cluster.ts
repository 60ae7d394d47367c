// A cluster provider. With the master background://FOLDER, executors are processes of this machine that yield to other
// work. Each application keeps its status and logs in FOLDER, where `hibana status`, `logs` and `kill` find them.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as cluster from "hibana/cluster";
import { Application, ClusterError, Config, integer, lifecycle, redactor } from "hibana/core";
import { scratchFolder } from "hibana/executor";

const settings = {
  "background.niceness": integer(10, "What is added to the niceness of executors. More makes them yield more."),
};

declare global {
  interface HibanaSettings {
    background: typeof settings;
  }
}

const LOOPBACK = { address: "127.0.0.1", bindAddress: "127.0.0.1", tls: undefined };
const SILENCE_MS = 30_000;

const folderOf = (master: string): string => resolve(master.slice("background://".length));

/** Keeps as many executors as the application wants. The link does the rest, once they have dialled its `contact`. */
const allocate = Effect.fnUntraced(function* (root: string, { container }: cluster.Installation) {
  const config = yield* Config;
  const { id, name } = yield* Application;
  const { contact, roster, pulse, events, stopExecutors } = yield* cluster.DriverLink;
  const scratch = yield* scratchFolder(tmpdir());
  const folder = join(root, id);
  yield* cluster.attempt(`create ${folder}`, () => mkdirSync(folder, { recursive: true, mode: 0o700 }));
  const { env, maxExecutors = 2, executorCores: cores = 1, executorMemoryBytes } = cluster.executorSettings(config);
  const running = new Set<string>();
  const joined = new Set<string>();
  let wanted = cluster.initialExecutors(config) ?? maxExecutors;
  let started = 0;
  let isOver = false;
  const life = yield* lifecycle;

  function end(status: "failed" | "killed", reason: string): void {
    isOver = true;
    life.overrule({ status, reason });
    events.unsafeOffer({ _tag: "Failed", error: new ClusterError({ message: reason }) });
  }
  function report(): void {
    const { status: ending, reason } = life.ending;
    const status: cluster.JobStatus = {
      id,
      kind: "application",
      name,
      cores: isOver ? 0 : running.size * cores,
      state: !isOver ? "running" : ending === "succeeded" ? "finished" : ending,
      detail: reason && redactor(config)(reason),
    };
    writeFileSync(join(folder, "status.tmp"), JSON.stringify(status));
    renameSync(join(folder, "status.tmp"), join(folder, "status.json"));
  }
  function start(host: string): void {
    const launch = { _tag: "Executor", driver: contact } as const;
    const spec = { id: host, ownerId: id, cores, memoryBytes: executorMemoryBytes, env, launch };
    const localDir = join(scratch, host);
    const order: cluster.ContainerOrder = { spec, host, network: LOOPBACK, localDir, offHeapDir: `${localDir}-shared` };
    mkdirSync(localDir);
    // The order holds the application's token, so it goes in a private file.
    writeFileSync(join(localDir, "order.json"), JSON.stringify(order), { mode: 0o600 });
    const nice = ["nice", "-n", String(config.get("background.niceness"))];
    const child = new cluster.ManagedProcess({
      command: [...nice, ...cluster.runtimeCommand(container, join(localDir, "order.json"))],
      env: { ...process.env, ...env },
      logFile: join(folder, `${host}.log`),
      tether: "SIGKILL",
    });
    running.add(host);
    void child.ended.then(async ({ code, how }) => {
      if (code && !joined.has(host)) end("failed", `An executor ${how} as it started:\n${await child.lastWords()}`);
      running.delete(host);
      pulse.wake();
    });
  }

  const tend = Effect.gen(function* () {
    for (const { containerId } of roster.executors()) joined.add(containerId);
    if (existsSync(join(folder, "kill"))) end("killed", "The application was killed.");
    while (!isOver && running.size < wanted) start(`process-${started++}`);
    report();
    yield* isOver ? Effect.zipRight(stopExecutors, Effect.interrupt) : pulse.wait(250);
  });
  function reportEnd(): void {
    isOver = true;
    if (existsSync(folder)) report();
  }
  yield* Effect.addFinalizer(() => Effect.sync(reportEnd));
  // The process may exit first, or fail after its context has stopped.
  life.atExit(reportEnd);
  yield* Effect.forkScoped(Effect.interruptible(Effect.forever(tend)));
  return {
    defaultParallelism: Effect.succeed(maxExecutors * cores),
    setDemand: ({ targetExecutors = maxExecutors }) =>
      Effect.sync(() => {
        if (targetExecutors > wanted) pulse.wake();
        wanted = targetExecutors;
      }),
  } satisfies cluster.Allocator;
});

function admin(root: string): cluster.ClusterAdmin {
  const jobIn = (file: string): cluster.JobStatus => {
    const job: cluster.JobStatus = JSON.parse(readFileSync(file, "utf8"));
    const isLost = job.state === "running" && statSync(file).mtimeMs < Date.now() - SILENCE_MS;
    return isLost ? { ...job, state: "lost", detail: "Its driver fell silent.", cores: 0 } : job;
  };
  const status = cluster.attempt(`read ${root}`, (): cluster.ClusterStatus => {
    const files = readdirSync(root).map((id) => join(root, id, "status.json"));
    return { masterId: `background://${root}`, state: "alive", nodes: [], jobs: files.filter(existsSync).map(jobIn) };
  });
  return {
    status,
    kill: ({ id, state }) =>
      cluster.attempt(`kill ${id}`, () => {
        if (state !== "running") throw new Error(`it is already ${state}.`);
        writeFileSync(join(root, id, "kill"), "");
        return `${id} is being killed.`;
      }),
    printLogs: Effect.fnUntraced(function* (id) {
      const folder = join(root, (yield* cluster.findJob(yield* status, id)).id);
      for (const name of readdirSync(folder).filter((name) => name.endsWith(".log")))
        yield* Console.log(`== ${name} ==\n${readFileSync(join(folder, name), "utf8")}`);
    }),
  };
}

export const backgroundCluster: cluster.ClusterProvider = {
  scheme: "background",
  settings,
  layer: (master, installation) =>
    Layer.provideMerge(
      cluster.linkedClusterManagerLayer(allocate(folderOf(master), installation)),
      cluster.driverLinkLayer(LOOPBACK),
    ),
  admin: (master) => Effect.succeed(admin(folderOf(master))),
};
