import { join } from "node:path";
import { Config, DRIVER, ExecutorEnv, ModuleLocator, makeSettings, Transport } from "@hibana/core";
import { type ExecutorServices, makeExecutor, makeInProcessTransport } from "@hibana/executor";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Runtime from "effect/Runtime";
import type * as Scope from "effect/Scope";
import { type ContainerOrder, RESTART_EXIT_CODE } from "../agent/container.ts";
import { attempt } from "../attempt.ts";
import { moduleLocator } from "../code/fetch.ts";
import { Connection, type Liveness, livenessOf } from "../link/connection.ts";
import type { FramedSocket } from "../link/frames.ts";
import { type DriverContact, type Registration, Welcome } from "../link/registration.ts";
import { ExecutorDraining, ExecutorReady, PeerLost, ResizeExecutor, StopExecutor } from "../link/requests.ts";
import { dial, hear, listen, say } from "../link/sockets.ts";
import { networkTransport } from "../link/transport.ts";
import { Peers } from "./peers.ts";
import { LocateModule } from "./thread-requests.ts";

interface Joined {
  readonly socket: FramedSocket;
  readonly welcome: Welcome;
}

/** Opens this executor's own door, and then introduces it to the driver. */
function joinDriver(
  order: ContainerOrder,
  contact: DriverContact,
  admit: (peer: FramedSocket) => void,
): Effect.Effect<Joined, Error, Scope.Scope> {
  return Effect.gen(function* () {
    const { spec, host, rack, network, keeper } = order;
    const tokenOf = (id: string): string | undefined => (id === contact.applicationId ? contact.token : undefined);
    const place = yield* listen(network, 0, { tokenOf, admit });
    const { id: containerId, cores, memoryBytes } = spec;
    return yield* attempt('reach the driver (is its "cluster.host" an address that workers can reach?)', async () => {
      const socket = await dial(contact.place, contact, network.tls, contact.timeoutMs);
      say(socket, { containerId, host, rack, cores, memoryBytes, place, keeper } satisfies Registration);
      return { socket, welcome: await hear(socket, Welcome) };
    });
  });
}

const makeWay = Effect.logInfo("A cancelled task would not stop, so the executor makes way for a new one.").pipe(
  Effect.map(() => process.exit(RESTART_EXIT_CODE)),
);

/** An executor that has a process to itself. It ends when its driver says so or goes away. SIGTERM drains it. */
export function runExecutor(
  order: ContainerOrder,
  contact: DriverContact,
  services: ExecutorServices,
): Effect.Effect<void, Error> {
  return Effect.gen(function* () {
    const { spec, host, rack, localDir, offHeapDir } = order;
    const runtime = yield* Effect.runtime<never>();
    const run = Runtime.runSync(runtime);
    const local = yield* makeInProcessTransport;
    // Peers learn of this executor only after its welcome.
    let liveness: Liveness;
    const admit = (peer: FramedSocket): void => void new Connection(peer, { local, runtime, liveness });
    const { socket, welcome } = yield* joinDriver(order, contact, admit);
    const config = yield* makeSettings(welcome.conf);
    liveness = livenessOf(config);
    const id = welcome.executorId;
    const driver = new Connection(socket, { local, runtime, liveness: { ...liveness, timeoutMs: contact.timeoutMs } });
    const peers = new Peers(driver, { local, runtime, pass: contact, tls: order.network.tls, liveness });
    const transport = networkTransport(id, local, peers.route);
    const locate = moduleLocator(transport, join(localDir, "code"));
    const serveLocate = Effect.flatMap(ExecutorEnv, (env) => env.serveThreads(LocateModule, locate));

    const executor = yield* makeExecutor({
      info: { id, host, rack, cores: spec.cores, memoryBytes: spec.memoryBytes },
      applicationId: contact.applicationId,
      localDir,
      offHeapDir,
      services: Layer.merge(
        Layer.provide(services, Layer.succeed(ModuleLocator, locate)),
        Layer.scopedDiscard(serveLocate),
      ),
      threadEntry: new URL("./thread.ts", import.meta.url),
      onRunaway: () => run(makeWay),
    }).pipe(Effect.provideService(Transport, transport), Effect.provideService(Config, config));

    const ended = yield* Deferred.make<string>();
    driver.closed.then((reason) => Deferred.unsafeDone(ended, Exit.succeed(`the driver has gone: ${reason}`)));
    yield* transport.serve(id, StopExecutor, () => Effect.asVoid(Deferred.succeed(ended, "the driver said so")));
    yield* transport.serve(id, ResizeExecutor, (cores) => Effect.sync(() => executor.resize(cores)));
    yield* transport.serve(id, PeerLost, (peerId) => Effect.sync(() => peers.drop(peerId)));
    yield* transport.send(DRIVER, ExecutorReady, id);
    process.on("SIGTERM", () => run(transport.send(DRIVER, ExecutorDraining, id)));
    yield* Effect.logInfo(`Executor ${id} of ${contact.applicationId} is running.`);
    yield* Effect.logInfo(`Executor ${id} stops, as ${yield* Deferred.await(ended)}.`);
  }).pipe(Effect.scoped);
}
