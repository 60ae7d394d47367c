import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Tls } from "../access.ts";

/** Where this project's tests keep a server, for machines that have none. */
export const CACHED_NATS_SERVER = fileURLToPath(new URL("../../../../.cache/nats-server", import.meta.url));

export const INSTALL_ADVICE =
  'Install it with `apt-get install nats-server` or `brew install nats-server`, or set "nats.server" to its path.';

/** Debian installs it in /usr/sbin, which is not on an ordinary user's PATH. */
export function findNatsServer(): string | undefined {
  const folders = [...(process.env.PATH ?? "").split(delimiter).filter(Boolean), "/usr/sbin", "/usr/local/sbin"];
  return [...folders.map((folder) => resolve(folder, "nats-server")), CACHED_NATS_SERVER].find(existsSync);
}

export interface NatsSetup {
  readonly folder: string;
  readonly address: string;
  /** 0 picks a free one. */
  readonly port: number;
  readonly secret: string;
  readonly tls: Tls | undefined;
}

/** Writes a private configuration file, which keeps the secret off the command line, and gives its path. */
export function writeNatsConfig({ folder, address, port, secret, tls }: NatsSetup): string {
  const keep = (name: string, text: string): string => {
    writeFileSync(join(folder, name), text, { mode: 0o600 });
    return join(folder, name);
  };
  const config = {
    host: address,
    port: port || -1,
    ports_file_dir: folder,
    authorization: { token: secret, timeout: 10 },
    jetstream: { store_dir: folder },
    tls: tls && { cert_file: keep("cert.pem", tls.cert), key_file: keep("key.pem", tls.key), timeout: 10 },
  };
  return keep("nats.conf", JSON.stringify(config, null, 2));
}

/** The port that a server is listening on, once it is. */
export function announcedPort(folder: string, programName: string, pid: number | undefined): number | undefined {
  const file = join(folder, `${programName}_${pid}.ports`);
  const [, port] = (existsSync(file) && /:(\d+)"/.exec(readFileSync(file, "utf8"))) || [];
  return port === undefined ? undefined : Number(port);
}
