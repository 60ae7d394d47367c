import { ClusterError, Config, type ConfigError } from "@hibana/core";
import { orElse } from "@hibana/runtime";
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
import { connectOnce, forbidden, NoAnswer, type OpenConnection } from "./connect.ts";
import { HOLD_MS, isTicket, Outbox, pieceBytes, REQUEST_TIMEOUT_MS, redeem } from "./pieces.ts";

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

/** The control plane. Delivery is at most once, so every message must be safe to repeat and to lose. Any size will do. */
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
    /** Handlers start in the order that their messages came, except for those too large for NATS to carry whole. */
    serve<Request, Reply>(
      channel: Channel<Request, Reply>,
      handler: (request: Request) => Effect.Effect<Reply, ClusterError>,
    ): Effect.Effect<void, never, Scope.Scope>;
    /** The current one, which may have closed. */
    connection(): NatsConnection;
    /** Lends the current connection. */
    use<Value>(run: (nats: NatsConnection) => Promise<Value>): Effect.Effect<Value, NoAnswer | ClusterError>;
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

  maintain(reconnect: Effect.Effect<OpenConnection, NoAnswer | ClusterError | ConfigError>): Effect.Effect<never> {
    const probe = Effect.tryPromise(() => this.nats.flush()).pipe(
      Effect.timeout(PROBE_TIMEOUT_MS),
      Effect.catchAll(() => Effect.promise(() => this.nats.close())),
    );
    // A refusal may pass too, as when credentials that have expired are replaced.
    let lastRefusal = "";
    const restore = Effect.matchEffect(reconnect, {
      onSuccess: ({ nats }) =>
        Effect.sync(() => {
          lastRefusal = "";
          this.#adopt(nats);
        }),
      onFailure: ({ _tag, message }) => {
        if (_tag === "NoAnswer") return Effect.void;
        const warn = message === lastRefusal ? Effect.void : Effect.logWarning(message);
        lastRefusal = message;
        return Effect.zipRight(warn, this.#pulse.wait(PROBE_INTERVAL_MS));
      },
    });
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
        forbidden(cause) ??
        new NoAnswer({
          message: `Nothing answers at ${urlOf(cluster)} (${messageOf(cause)}). Is its master running?`,
        }),
    });
  const outbox = new Outbox(subjectOf({ subject: "pieces" }));
  session.listen({
    subject: outbox.subject,
    callback: (error, request) => void (error || orElse(() => outbox.answer(session.nats, request), undefined)),
  });
  const pack = (content: Either.Either<unknown, string>): Uint8Array => outbox.fit(session.nats, seal(content));
  const unpack = (bytes: Uint8Array): Effect.Effect<Uint8Array, NoAnswer | ClusterError> =>
    isTicket(bytes) ? use((nats) => redeem(nats, bytes)) : Effect.succeed(bytes);
  return {
    cluster,
    access,
    network,
    connection: () => session.nats,
    use,
    request: (channel, request) =>
      Effect.gen(function* () {
        const bytes = seal(Either.right(request));
        const { data } = yield* use((nats) => {
          const timeout = Math.min(HOLD_MS, REQUEST_TIMEOUT_MS * Math.ceil(bytes.length / pieceBytes(nats)));
          return nats.request(subjectOf(channel), outbox.fit(nats, bytes), { timeout });
        });
        const reply = open(channel.reply, yield* unpack(data));
        return yield* Either.mapLeft(reply, (message) => new ClusterError({ message }));
      }),
    publish: (channel, message) =>
      Effect.ignore(Effect.try(() => session.nats.publish(subjectOf(channel), pack(Either.right(message))))),
    serve: (channel, handler) =>
      Effect.gen(function* () {
        const fork = yield* FiberSet.makeRuntime<never>();
        const replyTo = (bytes: Uint8Array): Effect.Effect<Either.Either<unknown, string>> =>
          Effect.either(Effect.flatMap(open(channel.request, bytes), (it) => Effect.mapError(handler(it), messageOf)));
        const answer = (message: Msg): Effect.Effect<void> =>
          unpack(message.data).pipe(
            Effect.flatMap(replyTo),
            Effect.tryMap({ try: (reply) => message.respond(pack(reply)), catch: messageOf }),
            Effect.ignore,
            Effect.catchAllDefect(Effect.logError),
          );
        const callback = (error: unknown, message: Msg): void =>
          void fork(error ? Effect.logWarning(forbidden(error)?.message ?? messageOf(error)) : answer(message));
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
      // Each connection reads the files afresh, since credentials and certificates are replaced before they expire.
      const connect = Effect.flatMap(readAccess, (fresh) => connectOnce(cluster.servers, fresh)).pipe(
        Effect.provideService(Config, yield* Config),
      );
      const first = yield* patiently(connect);
      const session = new NatsSession(first.nats);
      yield* Effect.addFinalizer(() => Effect.promise(() => session.nats.close()));
      yield* Effect.forkScoped(Effect.interruptible(session.maintain(connect)));
      return makeMessaging(cluster, access, yield* networkOf(access, first.localAddress), session);
    }),
  );
}
