import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { writeProject } from "./cluster/project.ts";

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
writeFileSync(here + "/input.txt", "line");
sc.setCheckpointDir(here + "/checkpoints");
const uses = [sc.textFile(here + "/input.txt").count(), sums.saveAsTextFile(here + "/out"), sc.range(0, 9).checkpoint().count()];
seen.errors = [];
for (const use of uses) seen.errors.push(await use.then(String, (error) => error.message));
clearInterval(stayAlive);
console.log(JSON.stringify(seen));
`;

test.if(process.platform === "linux")("hosts that share no files run a job through a cut link", async () => {
  using project = writeProject(script);
  const asRoot = process.getuid() === 0 ? [] : ["--map-root-user"];
  const run =
    await Bun.$`unshare ${asRoot} --net ${process.execPath} ${join(import.meta.dir, "cluster/two-hosts.ts")} ${project.path}`
      .env({ ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin` })
      .nothrow()
      .quiet();
  expect(run.stderr.toString()).toBe("");
  const { job, refusals } = run.json();
  expect(job).toEqual({
    cut: ["host2", "host3"],
    lost: expect.arrayContaining([expect.stringMatching(/its worker worker-host3-\w+ was silent/)]),
    sums: [0, 1, 2].map((key) => [`#${key} of 42`, 599_970_000 + 20_000 * key]),
    rejoined: "host3",
    looks: ["false true"],
    errors: Array(3).fill(expect.stringContaining("s3://")),
  });
  expect(existsSync(join(project.path, "out/_SUCCESS"))).toBe(false);
  expect(refusals).toEqual([expect.stringContaining("needs a secret"), expect.stringContaining("lets anyone in")]);
});
