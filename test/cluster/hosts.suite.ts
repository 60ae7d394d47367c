import { expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { writeProject } from "./project.ts";
import { temporaryFolder } from "./support.ts";

const script = `
import { execFileSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { Omen } from "oracle";

const here = import.meta.dirname;
const sc = await createContext();
const link = (host, state) => execFileSync("ip", ["link", "set", host, state]);
const slowly = (records) => {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  return records;
};
const runtimes = () => sc.range(0, 4, 1, 4).mapPartitions(slowly).map(() => "Deno" in globalThis).collect();
while (new Set(await runtimes()).size < 2);

const seen = { lost: [] };
const shuffles = new Set();
const hostsThatMapped = new Set();
const rejoined = Promise.withResolvers();
const stayAlive = setInterval(() => {}, 1000);
sc.addListener((event) => {
  if (event._tag === "StageSubmitted" && event.stage.shuffleId !== undefined) shuffles.add(event.stage.stageId);
  if (event._tag === "TaskEnded" && shuffles.has(event.task.stageId)) hostsThatMapped.add(event.task.host);
  if (event._tag === "TaskEnded" && !shuffles.has(event.task.stageId) && !seen.cut) {
    seen.cut = [...hostsThatMapped].sort();
    link("host3", "down");
  }
  if (event._tag === "ExecutorRemoved") seen.lost.push(event.reason);
  if (event._tag === "ExecutorAdded" && seen.cut) rejoined.resolve(event.executor.host);
});

const sums = sc.range(0, 60000, 1, 8).mapPartitions(slowly).map((n) => [label(n % 3), n]).reduceByKey((a, b) => a + b, 12);
seen.sums = (await sums.mapPartitions(slowly).collect()).sort();
link("host3", "up");
seen.rejoined = await rejoined.promise;

const looks = await sc.range(0, 8, 1, 8).mapPartitions(slowly).map(() => [existsSync(here + "/node_modules"), new Omen()]).collect();
seen.looks = [...new Set(looks.map(([visible, omen]) => visible + " " + (omen instanceof Omen)))];
const outcome = (action) => action.then(String, (error) => error.message);
const spread = sc.range(0, 8, 1, 8).mapPartitions(slowly);
async function useFolder(folder) {
  for (let n = 0; n < 8; n++) writeFileSync(folder + "/input-" + n + ".txt", "ours");
  sc.setCheckpointDir(folder + "/checkpoints");
  return [
    await outcome(sc.textFile(folder + "/input-*.txt").mapPartitions(slowly).distinct().collect()),
    await outcome(spread.saveAsTextFile(folder + "/out").then(() => "saved")),
    await outcome(spread.map((n) => n).checkpoint().count()),
  ];
}
// Each host has files of its own with the driver's names and sizes.
const plant = () => {
  for (let n = 0; n < 8; n++) writeFileSync(here + "/input-" + n + ".txt", "mine");
  return "Deno" in globalThis;
};
writeFileSync(here + "/unseen.txt", "line");
seen.missing = await outcome(sc.textFile(here + "/unseen.txt").count());
while (new Set(await spread.map(plant).collect()).size < 2);
seen.seenByNone = await useFolder(here);
seen.seenByOne = await useFolder(process.argv[2]);
seen.seenByAll = await useFolder(process.argv[3]);
clearInterval(stayAlive);
console.log(JSON.stringify(seen));
`;

/** Runs a script as root of an empty network, and gives the JSON that it prints. */
async function inOwnNetwork(name, ...args) {
  const asRoot = process.getuid() === 0 ? [] : ["--map-root-user"];
  const run = await Bun.$`unshare ${asRoot} --net ${process.execPath} ${join(import.meta.dir, name)} ${args}`
    .env({ ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin` })
    .nothrow()
    .quiet();
  expect(run.stderr.toString()).toBe("");
  return run.json();
}

test("hosts that share no files run a job through a cut link", async () => {
  using project = writeProject(script);
  using partlyShared = temporaryFolder();
  using shared = temporaryFolder();
  const { job, refusals } = await inOwnNetwork("two-hosts.ts", project.path, partlyShared.path, shared.path);
  const advice = expect.stringContaining("s3://");
  expect(job).toEqual({
    cut: ["host2", "host3"],
    lost: expect.arrayContaining([expect.stringMatching(/its worker worker-host3-\w+ was silent/)]),
    sums: [0, 1, 2].map((key) => [`#${key} of 42`, 599_970_000 + 20_000 * key]),
    rejoined: "host3",
    looks: ["false true"],
    missing: advice,
    seenByNone: [advice, advice, advice],
    seenByOne: [advice, advice, advice],
    seenByAll: ["ours", "saved", "8"],
  });
  for (const { path } of [project, partlyShared]) expect(existsSync(join(path, "out/_SUCCESS"))).toBe(false);
  expect(readdirSync(join(shared.path, "out"))).toHaveLength(8 + 1);
  expect(refusals).toEqual([expect.stringContaining("needs a secret"), expect.stringContaining("lets anyone in")]);
});

test("a master's page off loopback needs its token, and shows the history of a driver on another host", async () => {
  using folder = temporaryFolder();
  const seen = await inOwnNetwork("remote-pages.ts", folder.path);
  expect(seen.master).toEqual({ without: 401, wrong: 401, bearer: 200, cookie: 200 });
  expect(seen.liveUi).toEqual({ host: "10.77.0.2", without: 401, linked: 200 });
  expect(seen.history).toEqual({
    isOnMastersDisk: false,
    without: 401,
    whileRunning: "running",
    status: "failed",
    reason: expect.stringMatching(/^FileError: .*no\/such/),
    tasks: 4,
    afterWorkerLeft: expect.stringMatching(/records in .*history.* on far\b.*hibana history/s),
  });
  expect(seen.deadNodes).toMatchObject([{ id: "far", state: "stopped" }]);
});
