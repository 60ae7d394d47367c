import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";

/** Installs packages into the project's cache, unless `program` is there already. Gives the folder of their programs. */
export function installFromCondaForge(name: string, program: string, ...packages: string[]): string {
  const prefix = join(import.meta.dirname, "../../.cache", name);
  const bin = join(prefix, "bin");
  if (existsSync(join(bin, program))) return bin;
  if (!Bun.which("micromamba"))
    throw new Error(`These tests install ${packages.join(" and ")} with micromamba, which is not on the PATH.`);
  execFileSync("micromamba", ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", ...packages], {
    stdio: "inherit",
  });
  return bin;
}

export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}
