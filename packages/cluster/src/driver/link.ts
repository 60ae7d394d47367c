import { randomUUID } from "node:crypto";
import {
  Application,
  type ClusterError,
  type ClusterEvent,
  ClusterManager,
  Config,
  type Demand,
  DRIVER,
  Forget,
  type Garbage,
  GetObject,
  Transport,
} from "@hibana/core";
import { makeInProcessTransport } from "@hibana/executor";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Queue from "effect/Queue";
import type * as Scope from "effect/Scope";
import { type Network, portableSettings } from "../access.ts";
import { serveCode } from "../code/serve.ts";
import { livenessOf } from "../link/connection.ts";
import { type DriverContact, Registration, type Welcome } from "../link/registration.ts";
import { ExecutorDraining, ExecutorReady, LocatePeer } from "../link/requests.ts";
import { hear, listen, say } from "../link/sockets.ts";
import { networkTransport } from "../link/transport.ts";
import type { Loss } from "../master/protocol.ts";
import { Pulse } from "../pulse.ts";
import { Roster } from "./roster.ts";

/** For executors to run their disposers when the application stops. */
const STOP_WAIT_MS = 5000;

/** The driver's side of its executors. A manager only has to get them started with `contact`. */
export class DriverLink extends Context.Tag("hibana/DriverLink")<
  DriverLink,
  {
    readonly contact: DriverContact;
    readonly roster: Pick<
      Roster,
      "registered" | "executors" | "resize" | "drain" | "stop" | "abandon" | "noteDemand" | "awaitVerdict"
    >;
    /** Woken whenever an executor comes or goes. */
    readonly pulse: Pulse;
    /** The link reports executors itself. Managers add `Waiting` and `Failed`. */
    readonly events: Queue.Queue<ClusterEvent>;
    /** Takes in a master's news: executors that were lost with their workers, and why none has come. */
    hearNews(lost: readonly Loss[], waiting: string | undefined): void;
    /** Stops every executor, and admits no more. */
    readonly stopExecutors: Effect.Effect<void>;
  }
>() {}

/**
 * Overhears two things: which modules the shared objects name, as executors may then fetch those, and what is garbage,
 * as workers may hold it for executors that have gone.
 */
function driverTransport(
  local: Transport["Type"],
  roster: Roster,
  noteModules: (object: unknown) => void,
): Transport["Type"] {
  const transport = networkTransport(DRIVER, local, roster.route);
  let lastGarbage: unknown;
  return {
    call: transport.call,
    serve: (address, endpoint, handler) =>
      transport.serve(
        address,
        endpoint,
        endpoint.name === GetObject.name ? (key) => Effect.tap(handler(key), noteModules) : handler,
      ),
    send: (address, endpoint, request) =>
      Effect.suspend(() => {
        if (endpoint.name === Forget.name && request !== lastGarbage) {
          lastGarbage = request;
          roster.forgetKept(request as Garbage);
        }
        return transport.send(address, endpoint, request);
      }),
  };
}

export function driverLinkLayer(
  network: Network,
): Layer.Layer<DriverLink | Transport, ClusterError, Config | Application> {
  const build = Effect.gen(function* () {
    const config = yield* Config;
    const pass = { applicationId: (yield* Application).id, token: randomUUID() };
    const local = yield* makeInProcessTransport;
    const events = yield* Queue.unbounded<ClusterEvent>();
    const pulse = new Pulse();
    const emit = (event: ClusterEvent): void => {
      events.unsafeOffer(event);
      pulse.wake();
    };
    const keepsShuffleFiles = config.get("shuffle.service.enabled");
    const side = { local, runtime: yield* Effect.runtime<never>(), liveness: livenessOf(config) };
    const roster = new Roster({ ...side, pass, tls: network.tls, keepsShuffleFiles, emit });

    yield* local.serve(DRIVER, ExecutorReady, (id) => Effect.sync(() => roster.ready(id)));
    yield* local.serve(DRIVER, ExecutorDraining, (id) => Effect.sync(() => roster.drain(id)));
    yield* local.serve(DRIVER, LocatePeer, (id) => Effect.sync(() => roster.locate(id)));
    const noteModules = yield* serveCode(local);
    noteModules({ modules: Object.values(config.get("executor.plugins")) });
    const place = yield* listen(network, config.get("driver.port"), {
      tokenOf: (id) => (id === pass.applicationId ? pass.token : undefined),
      async admit(socket) {
        const registration = await hear(socket, Registration);
        const durable = keepsShuffleFiles && registration.keeper !== undefined;
        const conf = { ...portableSettings(config), "shuffle.service.enabled": durable };
        say(socket, { executorId: roster.admit(socket, registration), conf } satisfies Welcome);
      },
    });
    const stopExecutors = Effect.ignore(
      Effect.timeout(Effect.interruptible(Effect.promise(() => roster.close())), STOP_WAIT_MS),
    );
    yield* Effect.addFinalizer(() => stopExecutors);

    let lastWaiting: string | undefined;
    const hearNews = (lost: readonly Loss[], waiting: string | undefined): void => {
      for (const { containerId, reason } of lost) roster.abandon(containerId, reason);
      if (waiting && waiting !== lastWaiting) events.unsafeOffer({ _tag: "Waiting", reason: waiting });
      lastWaiting = waiting;
    };
    const contact = { ...pass, place, timeoutMs: config.get("driver.timeout") };
    return Context.make(DriverLink, { contact, roster, pulse, events, hearNews, stopExecutors }).pipe(
      Context.add(Transport, driverTransport(local, roster, noteModules)),
    );
  });
  return Layer.scopedContext(build);
}

/** What differs between managers on the driver. */
export interface Allocator {
  readonly defaultParallelism: Effect.Effect<number>;
  setDemand(demand: Demand): Effect.Effect<void>;
}

/** The allocator's scope closes after the executors have stopped, so that it can then sign off. */
export function linkedClusterManagerLayer<Failure, Needs>(
  allocate: Effect.Effect<Allocator, Failure, Needs>,
): Layer.Layer<ClusterManager, Failure, DriverLink | Exclude<Needs, Scope.Scope>> {
  const build = Effect.gen(function* () {
    const { roster, events, stopExecutors } = yield* DriverLink;
    const allocator = yield* allocate;
    // Nothing else of the cluster keeps the driver alive.
    const whileBusy = setInterval(() => {}, 2 ** 30).unref();
    yield* Effect.addFinalizer(() => Effect.andThen(stopExecutors, () => clearInterval(whileBusy)));
    return ClusterManager.of({
      events,
      defaultParallelism: allocator.defaultParallelism,
      setDemand: (demand) =>
        Effect.suspend(() => {
          if (demand.pendingTasks > 0 || demand.runningTasks.values().some((count) => count > 0)) whileBusy.ref();
          else whileBusy.unref();
          roster.noteDemand(demand.runningTasks);
          return allocator.setDemand(demand);
        }),
      releaseExecutors: (ids) => Effect.forEach(ids, (id) => Effect.sync(() => roster.stop(id)), { discard: true }),
    });
  });
  return Layer.scoped(ClusterManager, build);
}
