import type { Socket } from "node:net";
import { ClusterError, type ConfigError } from "@hibana/core";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import { connect, credsAuthenticator, type NatsConnection, type NatsError } from "nats";
import { type Access, isLoopback, isSecured, needsSecret } from "../access.ts";
import { messageOf } from "../attempt.ts";

/** Nobody answered, which may be different a moment later. */
export class NoAnswer extends Data.TaggedError("NoAnswer")<{ readonly message: string }> {}

export interface OpenConnection {
  readonly nats: NatsConnection;
  /** This machine's address on the route to the server. */
  readonly localAddress: string;
}

/** The client offers no way to let the process exit while it is connected. A test pins these internals. */
interface Internals {
  readonly protocol: { readonly transport: { readonly socket: Socket }; readonly heartbeats: { cancel(): void } };
}

const DIAL_TIMEOUT_MS = 5000;

/** The error for a subject that this NATS user may not use. */
export function forbidden(cause: unknown): ClusterError | undefined {
  if ((cause as NatsError | undefined)?.code !== "PERMISSIONS_VIOLATION") return undefined;
  return new ClusterError({
    message: `NATS refuses: ${messageOf(cause)}. Allow this user hibana.>, _INBOX.>, $JS.>, $KV.> and $O.>.`,
  });
}

function explain(servers: readonly string[], access: Access, cause: unknown): NoAnswer | ClusterError {
  const where = `NATS at ${servers.join(", ")}`;
  const problem = messageOf(cause);
  if (/authorization|authentication (?!timeout)/i.test(problem)) {
    const what = access.credentials
      ? '"nats.credentials". They may have expired or been revoked.'
      : 'the secret. Check HIBANA_SECRET or "cluster.secretFile".';
    return new ClusterError({ message: `${where} did not accept ${what}` });
  }
  if ((cause as NatsError).code === "BAD_CREDS")
    return new ClusterError({ message: '"nats.credentials" is no NATS credentials file.' });
  if (/tls|cert|ssl/i.test(problem)) {
    return new ClusterError({ message: `TLS with ${where} failed (${problem}). Check the "ssl.*" settings.`, cause });
  }
  let hint = "";
  // Such a server says nothing until the client has.
  if (access.tls && !access.tlsFirst && problem === "TIMEOUT")
    hint = ' If it has handshake_first, set "nats.tlsFirst".';
  // TLS 1.3 has finished its handshake by the time that a server turns the client's certificate down.
  else if (access.tls && !/TIMEOUT|REFUSED/.test(problem))
    hint = ' If it verifies clients, check that it trusts the certificate in the "ssl.*" settings.';
  return new NoAnswer({ message: `Cannot reach ${where} (${problem}).${hint}` });
}

/** One connection, which neither reconnects nor keeps the process alive. */
export function connectOnce(
  servers: readonly string[],
  access: Access,
): Effect.Effect<OpenConnection, NoAnswer | ClusterError | ConfigError> {
  return Effect.gen(function* () {
    const remote = servers.find((server) => !isLoopback(server.replace(/:\d+$/, "")));
    if (remote && !isSecured(access)) return yield* needsSecret(`using NATS at ${remote}`);
    const { secret, credentials, tls, tlsFirst } = access;
    const login = credentials
      ? { authenticator: credsAuthenticator(Buffer.from(`${credentials.replaceAll("\r", "")}\n`)) }
      : { token: secret };
    const options = {
      servers: [...servers],
      reconnect: false,
      timeout: DIAL_TIMEOUT_MS,
      ...login,
      ...((tls || tlsFirst) && { tls: { ...tls, handshakeFirst: tlsFirst } }),
    };
    const nats = yield* Effect.tryPromise({
      try: () => connect(options),
      catch: (cause) => explain(servers, access, cause),
    });
    const { transport, heartbeats } = (nats as unknown as Internals).protocol;
    heartbeats.cancel();
    transport.socket.unref();
    if (remote && !nats.info?.auth_required) {
      yield* Effect.promise(() => nats.close());
      return yield* new ClusterError({
        message: `NATS at ${nats.getServer()} lets anyone in, and so would let anyone run code here. Give it a token.`,
      });
    }
    return { nats, localAddress: transport.socket.localAddress ?? "127.0.0.1" };
  });
}
