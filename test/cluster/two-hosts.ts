import { execFileSync } from "node:child_process";
import { readlinkSync } from "node:fs";
import { join } from "node:path";
import { ManagedProcess } from "@hibana/cluster";
import { startNats, temporaryFolder, until } from "../../packages/cluster/test/support.ts";

// Runs as root of an empty network namespace. It builds a network of its own there, with two workers that have their
// own networks and mounts, and runs the script of a project that they cannot see. One of them is on Deno,
// and does not see the folder `partlyShared` either.

const [project, partlyShared, shared] = process.argv.slice(2);
const CLI = [process.execPath, join(import.meta.dir, "../../packages/hibana/src/cli/main.ts")];
const DENO_CLI = [join(import.meta.dir, "../../node_modules/.bin/deno"), "run", "-A", CLI[1]];
const HUB = "10.77.0.1";
const sh = (script) => execFileSync("sh", ["-ec", script], { stdio: "inherit" });

sh(`ip link set lo up; ip link add hub type bridge; ip address add ${HUB}/24 dev hub; ip link set hub up`);
using logs = temporaryFolder();
await using nats = await startNats({ address: HUB });
await using open = await startNats({ address: HUB, secret: "" });
const env = { ...process.env, HIBANA_SECRET: nats.secret, HIBANA_MASTER: `standalone://${nats.server}` };
const start = (name, command) =>
  new ManagedProcess({ command, env, logFile: join(logs.path, name), tether: "SIGKILL" });
const cli = (args, more = {}) => Bun.spawnSync([...CLI, ...args], { env: { ...env, ...more } });

start("master", [...CLI, "master", "--conf", "worker.timeout=3s"]);
for (const n of [2, 3]) {
  const setUp = `
    mount -t tmpfs none "$0"; mount -t tmpfs none "$1"; shift; mount -t tmpfs none /dev/shm
    until ip address add 10.77.0.${n}/24 dev wire${n} 2>/dev/null; do sleep 0.02; done
    ip link set wire${n} up; ip link set lo up; exec "$@"`;
  const flags = [
    "--name",
    `host${n}`,
    "--cores",
    "1",
    "--work-dir",
    "/dev/shm/work",
    "--conf",
    "local.dir=/dev/shm/scratch",
  ];
  const { pid } = start(`host${n}`, [
    "unshare",
    "--net",
    "--mount",
    "sh",
    "-ec",
    setUp,
    project,
    n === 2 ? project : partlyShared,
    ...(n === 2 ? CLI : DENO_CLI),
    "worker",
    ...flags,
  ]);
  await until(() => readlinkSync(`/proc/${pid}/ns/net`) !== readlinkSync("/proc/self/ns/net"));
  sh(`ip link add host${n} type veth peer name wire${n} netns ${pid}; ip link set host${n} master hub up`);
}
await until(
  () =>
    cli(["status"])
      .stdout.toString()
      .match(/host\d +alive/g)?.length === 2,
);

const job = cli(["run", join(project, "job.ts"), partlyShared, shared]);
const refusals = [cli(["status"], { HIBANA_SECRET: "" }), cli(["status", "--master", open.server])];
console.log(
  JSON.stringify({
    job: JSON.parse(job.stdout.toString() || "null"),
    refusals: refusals.map(({ stderr }) => String(stderr)),
  }),
);
if (!job.success) console.error(job.stderr.toString());
