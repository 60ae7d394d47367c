import { ClusterError, Config, type ConfigError } from "@hibana/core";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as FiberSet from "effect/FiberSet";
import * as Layer from "effect/Layer";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import type { Msg, NatsConnection, Subscription } from "nats";
import { type Access, type Network, networkOf, readAccess } from "../access.ts";
import { messageOf } from "../attempt.ts";
import { Pulse } from "../pulse.ts";
import { type Channel, open, seal } from "./channel.ts";
import { connectOnce, NoAnswer, type OpenConnection } from "./connect.ts";

const REQUEST_TIMEOUT_MS = 2000;
const RETRY_MS = 100;
const PROBE_INTERVAL_MS = 2000;
const PROBE_TIMEOUT_MS = 5000;

/** Where a cluster is. Managers of different kinds may share NATS servers. */
export interface ClusterAddress {
  readonly manager: string;
  /** Each is `host:port`. */
  readonly servers: readonly string[];
}

export function urlOf({ manager, servers }: ClusterAddress): string {
  return `${manager}://${servers.join(",")}`;
}

/** The control plane. Delivery is at most once, so every message must be safe to repeat and to lose. */
export class Messaging extends Context.Tag("hibana/Messaging")<
  Messaging,
  {
    readonly cluster: ClusterAddress;
    readonly access: Access;
    readonly network: Network;
    /** Fails with `ClusterError` when the other side refuses the request. */
    request<Request, Reply>(
      channel: Channel<Request, Reply>,
      request: Request,
    ): Effect.Effect<Reply, NoAnswer | ClusterError>;
    publish<Request>(channel: Channel<Request>, message: Request): Effect.Effect<void>;
    /** Handlers start in the order that their messages came. */
    serve<Request, Reply>(
      channel: Channel<Request, Reply>,
      handler: (request: Request) => Effect.Effect<Reply, ClusterError>,
    ): Effect.Effect<void, never, Scope.Scope>;
    /** Lends the current connection, for JetStream. */
    use<Value>(run: (nats: NatsConnection) => Promise<Value>): Effect.Effect<Value, NoAnswer>;
  }
>() {}

/** Tries again while there is no answer, for as long as `cluster.connectTimeout`. */
export function patiently<Value, Failure, Needs>(
  effect: Effect.Effect<Value, Failure, Needs>,
): Effect.Effect<Value, Exclude<Failure, NoAnswer> | ClusterError, Needs | Config> {
  return Effect.flatMap(Config, (config) =>
    effect.pipe(
      Effect.retry({
        while: (error) => error instanceof NoAnswer,
        schedule: Schedule.spaced(RETRY_MS / 2).pipe(Schedule.upTo(config.get("cluster.connectTimeout"))),
      }),
      Effect.mapError((error) =>
        error instanceof NoAnswer
          ? new ClusterError({ message: error.message })
          : (error as Exclude<Failure, NoAnswer>),
      ),
    ),
  );
}

interface Listener {
  readonly subject: string;
  readonly callback: (error: unknown, message: Msg) => void;
  subscription?: Subscription;
}

/** Holds a connection and its subscriptions through restarts of the server. */
class NatsSession {
  nats: NatsConnection;
  readonly #listeners = new Set<Listener>();
  readonly #pulse = new Pulse();

  constructor(nats: NatsConnection) {
    this.nats = nats;
    this.#adopt(nats);
  }

  listen(listener: Listener): () => void {
    this.#listeners.add(listener);
    if (!this.nats.isClosed()) this.#subscribe(listener);
    return () => {
      this.#listeners.delete(listener);
      listener.subscription?.unsubscribe();
    };
  }

  maintain(reconnect: Effect.Effect<OpenConnection, unknown>): Effect.Effect<never> {
    const probe = Effect.tryPromise(() => this.nats.flush()).pipe(
      Effect.timeout(PROBE_TIMEOUT_MS),
      Effect.catchAll(() => Effect.promise(() => this.nats.close())),
    );
    const restore = Effect.ignore(Effect.map(reconnect, ({ nats }) => this.#adopt(nats)));
    return Effect.suspend(() => this.#pulse.wait(this.nats.isClosed() ? RETRY_MS : PROBE_INTERVAL_MS)).pipe(
      Effect.andThen(() => (this.nats.isClosed() ? restore : probe)),
      Effect.forever,
    );
  }

  #adopt(nats: NatsConnection): void {
    this.nats = nats;
    for (const listener of this.#listeners) this.#subscribe(listener);
    nats.closed().then(this.#pulse.wake);
  }

  #subscribe(listener: Listener): void {
    listener.subscription = this.nats.subscribe(listener.subject, { callback: listener.callback });
  }
}

function makeMessaging(
  cluster: ClusterAddress,
  access: Access,
  network: Network,
  session: NatsSession,
): Messaging["Type"] {
  const subjectOf = (channel: { readonly subject: string }): string => `hibana.${cluster.manager}.${channel.subject}`;
  const use: Messaging["Type"]["use"] = (run) =>
    Effect.tryPromise({
      try: () => run(session.nats),
      catch: (cause) =>
        new NoAnswer({
          message: `Nothing answers at ${urlOf(cluster)} (${messageOf(cause)}). Is its master running?`,
        }),
    });
  return {
    cluster,
    access,
    network,
    use,
    request: (channel, request) =>
      Effect.gen(function* () {
        const bytes = seal(Either.right(request));
        if (bytes.length > (session.nats.info?.max_payload ?? Infinity)) {
          return yield* new ClusterError({ message: `A message of ${bytes.length} bytes is too large for NATS.` });
        }
        const { data } = yield* use((nats) => nats.request(subjectOf(channel), bytes, { timeout: REQUEST_TIMEOUT_MS }));
        return yield* Either.mapLeft(open(channel.reply, data), (message) => new ClusterError({ message }));
      }),
    publish: (channel, message) =>
      Effect.ignore(Effect.try(() => session.nats.publish(subjectOf(channel), seal(Either.right(message))))),
    serve: (channel, handler) =>
      Effect.gen(function* () {
        const fork = yield* FiberSet.makeRuntime<never>();
        const answer = (message: Msg): Effect.Effect<void> =>
          open(channel.request, message.data).pipe(
            Effect.flatMap((request) => Effect.mapError(handler(request), messageOf)),
            Effect.either,
            Effect.flatMap((reply) => Effect.ignore(Effect.try(() => message.respond(seal(reply))))),
            Effect.catchAllDefect(Effect.logError),
          );
        const callback = (error: unknown, message: Msg): void => void (error || fork(answer(message)));
        const stop = session.listen({ subject: subjectOf(channel), callback });
        yield* Effect.addFinalizer(() => Effect.sync(stop));
      }),
  };
}

export function messagingLayer(cluster: ClusterAddress): Layer.Layer<Messaging, ClusterError | ConfigError, Config> {
  return Layer.scoped(
    Messaging,
    Effect.gen(function* () {
      const access = yield* readAccess;
      const connect = connectOnce(cluster.servers, access);
      const first = yield* patiently(connect);
      const session = new NatsSession(first.nats);
      yield* Effect.addFinalizer(() => Effect.promise(() => session.nats.close()));
      yield* Effect.forkScoped(Effect.interruptible(session.maintain(connect)));
      return makeMessaging(cluster, access, yield* networkOf(access, first.localAddress), session);
    }),
  );
}
