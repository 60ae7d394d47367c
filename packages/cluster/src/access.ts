import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { type ClusterError, Config, ConfigError, type Settings } from "@hibana/core";
import * as Effect from "effect/Effect";
import { attempt } from "./attempt.ts";
import { flawOf } from "./certificate.ts";
import { defaultSecret } from "./settings.ts";

/** PEM text. */
export interface Tls {
  readonly ca: string;
  readonly cert: string;
  readonly key: string;
  /** The name that a peer's certificate must have, if not the address that was dialled. */
  readonly servername?: string;
}

/** What lets this machine into a cluster. */
export interface Access {
  readonly secret: string | undefined;
  readonly credentials: string | undefined;
  readonly tls: Tls | undefined;
  /** Whether NATS expects TLS before its own greeting. */
  readonly tlsFirst?: boolean;
}

/** How this machine takes direct connections. */
export interface Network {
  /** What others dial. */
  readonly address: string;
  readonly bindAddress: string;
  readonly tls: Tls | undefined;
}

const MACHINE_PATH = /^(cluster\.secretFile|nats\.(credentials|server)|ssl\..*|local\.dir)$/;
const MACHINE_VALUE = /^(cluster\.(secret|host|bindAddress)|nats\.tlsFirst)$/;

/** What was set, without the settings that describe only this machine. */
export function portableSettings(config: Settings): Record<string, unknown> {
  const entries = Object.entries(config.written);
  return Object.fromEntries(entries.filter(([key]) => !MACHINE_PATH.test(key) && !MACHINE_VALUE.test(key)));
}

/** The rest, for another process on this machine, which may work in another folder. */
export function machineSettings(config: Settings, access: Access): Record<string, unknown> {
  const conf: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(config.written)) {
    if (MACHINE_PATH.test(key)) conf[key] = resolve(String(value));
    else if (MACHINE_VALUE.test(key)) conf[key] = value;
  }
  return { ...conf, "cluster.secret": access.secret };
}

export function isLoopback(host: string): boolean {
  return /^(localhost|\[?::1\]?|(::ffff:)?127(\.\d{1,3}){3})$/.test(host);
}

export function isSecured(access: Access): boolean {
  return access.secret !== undefined || access.credentials !== undefined;
}

export function needsSecret(what: string): ConfigError {
  return new ConfigError({
    message: `A cluster runs whatever code it is sent, so ${what} needs a secret. Set HIBANA_SECRET, "cluster.secretFile" or "nats.credentials".`,
  });
}

type FileKey = "cluster.secretFile" | "nats.credentials" | `ssl.${"ca" | "cert" | "key"}`;

function readSetFile(key: FileKey): Effect.Effect<string | undefined, ClusterError | ConfigError, Config> {
  return Effect.gen(function* () {
    const path = (yield* Config).get(key);
    if (path === undefined) return undefined;
    const text = (yield* attempt(`read "${key}"`, () => readFile(path, "utf8"))).trim();
    return text || (yield* new ConfigError({ message: `"${key}" names ${path}, which is empty.` }));
  });
}

export const readAccess: Effect.Effect<Access, ClusterError | ConfigError, Config> = Effect.gen(function* () {
  const config = yield* Config;
  const secret = config.get("cluster.secret") || (yield* readSetFile("cluster.secretFile")) || defaultSecret(config);
  const credentials = yield* readSetFile("nats.credentials");
  const [ca, cert, key] = yield* Effect.forEach(["ssl.ca", "ssl.cert", "ssl.key"] as const, readSetFile);
  const tls = ca && cert && key ? { ca, cert, key } : undefined;
  if (!tls && (ca || cert || key)) {
    return yield* new ConfigError({ message: 'TLS needs all three of "ssl.ca", "ssl.cert" and "ssl.key".' });
  }
  const flaw = tls && flawOf(tls);
  if (flaw) return yield* new ConfigError({ message: flaw });
  return { secret, credentials, tls, tlsFirst: config.get("nats.tlsFirst") };
});

/** `seenAs` is the address to use when no setting gives one. */
export function networkOf(access: Access, seenAs: string): Effect.Effect<Network, ConfigError, Config> {
  return Effect.flatMap(Config, (config) => {
    const address = config.get("cluster.host") ?? seenAs;
    const bindAddress = config.get("cluster.bindAddress") ?? address;
    if (!isSecured(access) && !isLoopback(bindAddress)) return needsSecret(`listening on ${bindAddress}`);
    return Effect.succeed({ address, bindAddress, tls: access.tls });
  });
}
