import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CACHED_NATS_SERVER, findNatsServer, INSTALL_ADVICE } from "../packages/cluster/src/local/nats-server.ts";

// Puts nats-server in the project's cache, without root, unless this machine has one. The cluster tests need it.

export interface Release {
  readonly url: string;
  readonly sha256: string | undefined;
}

const VERSION = "v2.10.10";
const CHECKSUMS: Readonly<Record<string, string>> = {
  // As in the makers' own Dockerfile for this version, in nats-io/nats-docker.
  "linux-arm64": "bbf8b7bc850580a370c9309d0e43ea2b2286e21fa9f5b33dfb751d219275e9e0",
  "linux-amd64": "c8cd7e19b906a5f8a7f9f7e70fc4bfa492d66a069d9664c4db19fdee1b6aa640",
  // From a third party, and not compared with the release's SHA256SUMS. A wrong one refuses the download.
  "darwin-amd64": "5b6bfed8f75ecb2f6465b87334f4e757a66c32b6c5f802e964a080a3716ffffb",
  "darwin-arm64": "8af6cbd8f3f21bcec164d17bc879d3e7807cd98e1c7839ac668986a71c4e52c6",
};

function run(folder: string, program: string, ...args: string[]): void {
  execFileSync(program, args, { cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
}

/** Fetches package lists of its own, as a fresh machine has none and only root may update the system's. */
function unpackDebianPackage(folder: string): string {
  const lists = join(folder, "lists");
  mkdirSync(join(lists, "partial"), { recursive: true });
  const options = ["-o", `Dir::State::Lists=${lists}`, "-o", `Dir::Cache=${folder}`];
  run(folder, "apt-get", ...options, "update");
  run(folder, "apt-get", ...options, "download", "nats-server");
  run(folder, "dpkg-deb", "--extract", readdirSync(folder).find((name) => name.endsWith(".deb")) ?? "", "package");
  return join(folder, "package/usr/sbin/nats-server");
}

export async function unpackRelease(folder: string, { url, sha256 }: Release): Promise<string> {
  if (!sha256) throw new Error(`no checksum is known for ${url}`);
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} gave status ${response.status}`);
  const bytes = await response.bytes();
  if (createHash("sha256").update(bytes).digest("hex") !== sha256) throw new Error(`${url} has the wrong checksum`);
  writeFileSync(join(folder, "release.tar.gz"), bytes);
  run(folder, "tar", "-xzf", "release.tar.gz", "--strip-components=1");
  return join(folder, "nats-server");
}

function makersRelease(): Release {
  const platform = `${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;
  const file = `nats-server-${VERSION}-${platform}.tar.gz`;
  return {
    url: `https://github.com/nats-io/nats-server/releases/download/${VERSION}/${file}`,
    sha256: CHECKSUMS[platform],
  };
}

async function install(): Promise<void> {
  mkdirSync(dirname(CACHED_NATS_SERVER), { recursive: true });
  const folder = mkdtempSync(`${CACHED_NATS_SERVER}-`);
  try {
    const program = Bun.which("apt-get") ? unpackDebianPackage(folder) : await unpackRelease(folder, makersRelease());
    run(folder, program, "--version");
    renameSync(program, CACHED_NATS_SERVER);
    console.log(`Fetched ${CACHED_NATS_SERVER}`);
  } catch (error) {
    console.error(
      `The tests need nats-server, and it could not be fetched: ${(error as Error).message}\n${INSTALL_ADVICE}`,
    );
    process.exitCode = 1;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

if (import.meta.main && !findNatsServer()) await install();
