import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CACHED_NATS_SERVER, findNatsServer, INSTALL_ADVICE } from "../packages/cluster/src/local/nats-server.ts";

// Unpacks Debian's nats-server into the project's cache, without root. The cluster tests need one.
//   bun scripts/nats-server.ts           this system's, unless the machine has one
//   bun scripts/nats-server.ts SUITE     that suite's, such as bookworm or unstable, into .cache/nats-SUITE/

function run(folder: string, program: string, ...args: string[]): string {
  return execFileSync(program, args, { cwd: folder, encoding: "utf8", stdio: ["ignore", "pipe", "pipe"] });
}

/** Options that have apt read only one suite, from the archive that this system uses. */
function onlySuite(folder: string, suite: string, options: readonly string[]): string[] {
  const format = ["--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"];
  const [archive] = run(folder, "apt-get", ...options, "indextargets", ...format).split("\n");
  if (!archive) throw new Error("this system has no Debian archive among its sources");
  const keyring = "/usr/share/keyrings/debian-archive-keyring.gpg";
  writeFileSync(join(folder, "sources.list"), `deb [signed-by=${keyring}] ${archive} ${suite} main\n`);
  return ["-o", `Dir::Etc::SourceList=${folder}/sources.list`, "-o", "Dir::Etc::SourceParts=-"];
}

/** Fetches package lists of its own, as a fresh machine has none and only root may update the system's. */
function unpack(folder: string, suite: string | undefined): string {
  const lists = join(folder, "lists");
  mkdirSync(join(lists, "partial"), { recursive: true });
  const options = ["-o", `Dir::State::Lists=${lists}`, "-o", `Dir::Cache=${folder}`];
  run(folder, "apt-get", ...options, "update");
  if (suite) {
    options.push(...onlySuite(folder, suite, options));
    run(folder, "apt-get", ...options, "update");
  }
  run(folder, "apt-get", ...options, "download", "nats-server");
  run(folder, "dpkg-deb", "--extract", readdirSync(folder).find((name) => name.endsWith(".deb")) ?? "", "package");
  return join(folder, "package/usr/sbin/nats-server");
}

function install(target: string, suite?: string): void {
  mkdirSync(dirname(target), { recursive: true });
  const folder = mkdtempSync(`${target}-`);
  try {
    if (!Bun.which("apt-get")) throw new Error("this system has no apt-get");
    const program = unpack(folder, suite);
    const version = run(folder, program, "--version").trim();
    renameSync(program, target);
    console.log(`Fetched ${target} (${version})`);
  } catch (error) {
    console.error(
      `The tests need nats-server, and it could not be fetched: ${(error as Error).message}\n${INSTALL_ADVICE}`,
    );
    process.exitCode = 1;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const [suite] = process.argv.slice(2);
const ofSuite = join(dirname(CACHED_NATS_SERVER), `nats-${suite}`, "nats-server");
if (!suite && !findNatsServer()) install(CACHED_NATS_SERVER);
if (suite && !existsSync(ofSuite)) install(ofSuite, suite);
