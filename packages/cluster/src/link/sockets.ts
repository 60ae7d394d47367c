import { createHmac, randomUUID, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { ClusterError } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { Network, Tls } from "../access.ts";
import { attempt, messageOf } from "../attempt.ts";
import { checkName } from "../certificate.ts";
import { open, seal } from "../nats/channel.ts";
import { Id, Positive } from "../schemas.ts";
import { FramedSocket } from "./frames.ts";

export const MAX_FRAME_BYTES = 2 ** 31 - 1;
/** For a caller to prove who it is. */
const HANDSHAKE_TIMEOUT_MS = 30_000;

export const Place = Schema.Struct({ address: Schema.String, port: Positive });
export type Place = typeof Place.Type;

export interface Pass {
  readonly applicationId: string;
  /** Made by the driver, and never sent over a direct connection: each side proves that it has it. */
  readonly token: string;
}

const Hello = Schema.Struct({ applicationId: Id, nonce: Schema.String });
const Challenge = Schema.Struct({ nonce: Schema.String, proof: Schema.String });

function prove(token: string, role: "server" | "client", nonces: string): string {
  return createHmac("sha256", token).update(`${role} ${nonces}`).digest("hex");
}

function verify(given: string, expected: string): void {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)];
  if (a.length !== b.length || !timingSafeEqual(a, b)) throw new Error("The application's token does not match.");
}

/** Sends a versioned JSON message, as the exchanges that open a connection do. */
export function say(peer: FramedSocket, message: unknown): void {
  peer.write(seal(Either.right(message)));
}

export async function hear<Value>(peer: FramedSocket, schema: Schema.Schema<Value>): Promise<Value> {
  return Either.getOrThrowWith(open(schema, await peer.next()), (refusal) => new Error(refusal));
}

export async function dial(place: Place, pass: Pass, tls: Tls | undefined, timeoutMs: number): Promise<FramedSocket> {
  const target = { host: place.address, port: place.port };
  const peer = new FramedSocket(tls ? (await import("node:tls")).connect({ ...target, ...tls }) : connect(target));
  const timer = setTimeout(() => peer.close("it did not answer"), timeoutMs);
  try {
    const nonce = randomUUID();
    say(peer, { applicationId: pass.applicationId, nonce });
    const challenge = await hear(peer, Challenge);
    verify(challenge.proof, prove(pass.token, "server", nonce + challenge.nonce));
    peer.maxFrameBytes = MAX_FRAME_BYTES;
    say(peer, prove(pass.token, "client", nonce + challenge.nonce));
    await hear(peer, Schema.Null);
    return peer;
  } catch (cause) {
    peer.close("the handshake failed");
    throw new Error(`${place.address}:${place.port}: ${messageOf(cause)}`, { cause });
  } finally {
    clearTimeout(timer);
  }
}

export interface PeerAdmission {
  /** Gives nothing for an application that is not served here. */
  tokenOf(applicationId: string): string | undefined;
  /** Called once the peer has proved that it holds the token. Rejecting refuses the peer. */
  admit(peer: FramedSocket, applicationId: string): void | Promise<void>;
}

async function greet(peer: FramedSocket, admission: PeerAdmission): Promise<void> {
  const timer = setTimeout(() => peer.close("it did not prove who it is"), HANDSHAKE_TIMEOUT_MS).unref();
  try {
    const hello = await hear(peer, Hello);
    const token = admission.tokenOf(hello.applicationId);
    if (token === undefined) throw new Error("The application is not served here.");
    const nonce = randomUUID();
    say(peer, { nonce, proof: prove(token, "server", hello.nonce + nonce) });
    verify(await hear(peer, Schema.String), prove(token, "client", hello.nonce + nonce));
    peer.maxFrameBytes = MAX_FRAME_BYTES;
    say(peer, null);
    await admission.admit(peer, hello.applicationId);
    clearTimeout(timer);
  } catch (error) {
    peer.listen(() => {});
    peer.write(seal(Either.left(messageOf(error))));
    peer.socket.end();
  }
}

/** Takes direct connections until the scope closes. Neither the server nor its sockets keep the process alive. */
export function listen(
  network: Network,
  port: number,
  admission: PeerAdmission,
): Effect.Effect<Place, ClusterError, Scope.Scope> {
  const sockets = new Set<Socket>();
  const accept = (socket: Socket): void => {
    sockets.add(socket.unref().on("close", () => sockets.delete(socket)));
    void greet(new FramedSocket(socket), admission);
  };
  const start = attempt(`listen on ${network.bindAddress}`, async () => {
    if (network.tls) await checkName(network.tls, network.address);
    const server = network.tls ? (await import("node:tls")).createServer(network.tls, accept) : createServer(accept);
    await once(server.listen(port, network.bindAddress), "listening");
    return server.unref();
  });
  return Effect.acquireRelease(start, (server) =>
    Effect.sync(() => {
      server.close();
      for (const socket of sockets) socket.destroy();
    }),
  ).pipe(Effect.map((server) => ({ address: network.address, port: (server.address() as AddressInfo).port })));
}
