import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { generate } from "selfsigned";
import { freePorts, installFromCondaForge } from "../support/servers.ts";

export const PASSWORD = "only/for tests@7";

/** PostgreSQL refuses to run as root, so root gives it a namespace in which it is someone else. */
const AS_USER = process.getuid?.() === 0 ? ["unshare", "--map-user=1000", "--map-group=1000"] : [];

export interface TestServer {
  readonly url: string;
  readonly port: number;
  readonly certificate: string;
  stop(): Promise<void>;
}

/** Starts PostgreSQL on loopback, with a password and TLS. */
export async function startPostgres(settings: Record<string, string | number> = {}): Promise<TestServer> {
  const bin = installFromCondaForge("postgresql", "postgres", "postgresql=18");
  const dir = mkdtempSync(join(tmpdir(), "hibana-postgres-"));
  const write = (name: string, text: string): string => {
    writeFileSync(join(dir, name), text, { mode: 0o600 });
    return join(dir, name);
  };
  const command = (name: string, ...args: string[]): [string, string[]] => {
    const [program, ...rest] = [...AS_USER, join(bin, name), "-D", join(dir, "data"), ...args];
    return [program, rest];
  };
  const login = ["-U", "hibana", "-A", "scram-sha-256", "--pwfile", write("password", PASSWORD)];
  execFileSync(...command("initdb", ...login, "-E", "UTF8", "--no-locale", "--no-sync"));
  const [port] = await freePorts(1);
  const tls = await generate([{ name: "commonName", value: "localhost" }], { keyType: "ec", algorithm: "sha256" });
  const certificate = write("server.crt", tls.cert);
  const flags = Object.entries({
    ...{ port, listen_addresses: "127.0.0.1", unix_socket_directories: dir },
    ...{ ssl: "on", ssl_cert_file: certificate, ssl_key_file: write("server.key", tls.private) },
    ...settings,
  }).map(([name, value]) => `--${name}=${value}`);
  const log = openSync(join(dir, "log"), "w");
  const child = spawn(...command("postgres", ...flags), { stdio: ["ignore", log, log] });
  const exited = once(child, "exit");
  const quit = (): boolean => child.kill("SIGQUIT");
  process.on("exit", quit);
  async function stop(): Promise<void> {
    quit();
    await exited;
    rmSync(dir, { recursive: true });
  }
  const url = `postgres://hibana:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}/postgres`;
  for (const deadline = Date.now() + 60_000; ; await sleep(50)) {
    try {
      await (await new pg.Client(url).connect()).end();
      return { url, port, certificate, stop };
    } catch (cause) {
      if (Date.now() < deadline && child.exitCode === null) continue;
      const tail = readFileSync(join(dir, "log"), "utf8").slice(-2000);
      await stop();
      throw new Error(`PostgreSQL did not start:\n${tail}`, { cause });
    }
  }
}
