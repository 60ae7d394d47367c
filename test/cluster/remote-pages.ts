import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ManagedProcess } from "@hibana/cluster";
import { startNats, until } from "../../packages/cluster/test/support.ts";

// Runs as root of an empty network namespace, which is the master's host. A worker has a network, a host name and a
// history folder of its own, and runs a submitted driver. This browses it all as someone on the master's host would.

const [folder] = process.argv.slice(2);
const CLI = [process.execPath, join(import.meta.dir, "../../packages/hibana/src/cli/main.ts")];
const [HUB, FAR] = ["10.77.0.1", "10.77.0.2"];
const [home, gate, script] = ["home", "gate", "job.ts"].map((name) => join(folder, name));
const sh = (text) => execFileSync("sh", ["-ec", text], { stdio: "inherit" });

mkdirSync(home);
writeFileSync(
  script,
  `import { existsSync } from "node:fs";
  import { createContext } from "hibana";
  await using sc = await createContext();
  await sc.range(0, 4, 1, 4).count();
  while (!existsSync(${JSON.stringify(gate)})) await new Promise((resolve) => setTimeout(resolve, 20));
  await sc.textFile("/no/such/input").count();`,
);
sh(`mkdir ${folder}/node_modules; ln -s ${join(import.meta.dir, "../..")} ${folder}/node_modules/hibana`);
sh(`ip link set lo up; ip link add hub type bridge; ip address add ${HUB}/24 dev hub; ip link set hub up`);
await using nats = await startNats({ address: HUB });
const env = {
  ...process.env,
  HIBANA_SECRET: nats.secret,
  HIBANA_MASTER: `standalone://${nats.server}`,
  HIBANA_HOME: home,
};
const start = (name, command) => new ManagedProcess({ command, env, logFile: join(folder, name), tether: "SIGKILL" });

const master = start("master.log", [...CLI, "master", "--conf", `ui.host=${HUB}`]);
const setUp = `
  hostname far; mount -t tmpfs none "$0"
  until ip address add ${FAR}/24 dev wire 2>/dev/null; do sleep 0.02; done
  ip link set wire up; ip link set lo up; exec "$@"`;
const apart = ["unshare", "--net", "--mount", "--uts", "sh", "-ec", setUp, home];
const worker = start("worker.log", [...apart, ...CLI, "worker", "--id", "far", "--cores", "2", "--memory", "4g"]);
await until(() => readlinkSync(`/proc/${worker.pid}/ns/net`) !== readlinkSync("/proc/self/ns/net"));
sh(`ip link add far type veth peer name wire netns ${worker.pid}; ip link set far master hub up`);

const address = new URL((await until(() => /page is at (\S+)/.exec(readFileSync(master.logFile, "utf8"))))[1]);
const statusOf = async (url, headers) => (await fetch(url, { headers })).status;
const bearer = { authorization: `Bearer ${address.searchParams.get("token")}` };
const get = (path) => fetch(address.origin + path, { headers: bearer });
const json = async (path) => (await get(`/api/v1${path}`)).json().catch(() => ({}));
const traded = await fetch(address, { headers: { accept: "text/html" }, redirect: "manual" });
const seen = {
  master: {
    without: await statusOf(address.origin),
    wrong: await statusOf(`${address.origin}/?token=wrong`),
    bearer: await statusOf(address.origin, bearer),
    cookie: await statusOf(address.origin, { cookie: traded.headers.get("set-cookie").split(";")[0] }),
  },
};

await until(async () => (await json("/cluster")).nodes?.length);
const conf = ["ui.enabled=true", `ui.host=${FAR}`, `eventLog.dir=${home}/history`].flatMap((pair) => ["--conf", pair]);
execFileSync(CLI[0], [CLI[1], "run", "--deploy-mode", "cluster", ...conf, script], { env, stdio: "pipe" });
const linkTo = (label) =>
  until(async () => new RegExp(`href="([^"]+)">${label}<`).exec(await (await get("/")).text())?.[1]);
const [liveUi, history] = [new URL(await linkTo("Live UI")), await linkTo("History")];
seen.liveUi = {
  host: liveUi.hostname,
  without: await statusOf(`${liveUi.origin}/metrics`),
  linked: await statusOf(`${liveUi.origin}/metrics${liveUi.search}`),
};

const whileRunning = await until(async () => (await json(history)).app?.status);
writeFileSync(gate, "");
await until(async () => (await json("/cluster")).jobs.every(({ endTime }) => endTime));
const { status, reason } = (await json(history)).app;
const { tasks } = await json(history.replace(/jobs$/, "stages/0"));
await worker.stop(10_000);
seen.deadNodes = (await json("/cluster")).deadNodes;
seen.history = {
  isOnMastersDisk: existsSync(join(home, "history")),
  without: await statusOf(address.origin + history),
  ...{ whileRunning, status, reason, tasks: tasks.total },
  afterWorkerLeft: await (await get(history)).text(),
};
console.log(JSON.stringify(seen));
