// Times whole processes that run one small job, with the package installed and from the checkout: bun bench/startup.ts [RUNS]
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { packCopy } from "../scripts/build/copy.ts";
import { ROOT } from "../scripts/build/files.ts";
import { installNode } from "../test/support/runtimes.ts";
import { printRow } from "./peers.ts";

/** The `startup` workload of SparkPeer.scala. */
const JOB = `import { createContext } from "hibana";
await using sc = await createContext({ master: "local[2]" });
console.log(await sc.range(0, 1000, 1, 4).map((x) => [x % 10, 1]).reduceByKey((a, b) => a + b, 4).count());`;

const runs = Number(process.argv[2] ?? 15);
const folder = mkdtempSync(join(tmpdir(), "startup-"));
const [project, copy] = [join(folder, "project"), join(folder, "copy")];

function seconds(cwd: string, [command, ...args]: readonly string[]): number {
  const started = performance.now();
  const answer = execFileSync(command, [...args, "job.ts"], { cwd, env: { ...process.env, HIBANA_HOME: folder } });
  if (String(answer) !== "10\n") throw new Error(`The job answered ${answer}`);
  return (performance.now() - started) / 1000;
}

try {
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  await Bun.$`${process.execPath} add --silent ${await packCopy(copy)}`.cwd(project);
  for (const place of [project, copy]) writeFileSync(join(place, "job.ts"), JOB);
  const ways = [
    ["`bun job.ts`", project, [process.execPath]],
    ["`hibana run job.ts`", project, [join(project, "node_modules/.bin/hibana"), "run"]],
    ["`deno run -A job.ts`", project, [join(ROOT, "node_modules/deno/deno"), "run", "-A"]],
    ["`node job.ts`", project, [installNode()]],
    ["`bun job.ts`, from the sources", copy, [process.execPath]],
  ] as const;
  printRow(["Command", "Best", "Median"]);
  printRow(["---", "---", "---"]);
  for (const [name, cwd, argv] of ways) {
    const times = Array.from({ length: runs }, () => seconds(cwd, argv)).sort((a, b) => a - b);
    printRow([name, times[0].toFixed(3), times[runs >> 1].toFixed(3)]);
  }
} finally {
  rmSync(folder, { recursive: true });
}
