// Pictures every page of a sample run, in light and dark and on a phone: bun scripts/screenshots.ts [FOLDER]
// The top of its stage-light.png is the README's docs/images/ui.png.
import { type ChildProcessWithoutNullStreams, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { clusterUp, MANAGERS } from "../test/browser/clusters.ts";
import { launchChromium } from "./chromium.ts";

const CLI = "packages/hibana/src/cli/main.ts";
const out = process.argv[2] ?? ".cache/screenshots";
const home = mkdtempSync(join(tmpdir(), "hibana-screenshots-"));
const gate = join(home, "gate");
const options = { cwd: fileURLToPath(new URL("..", import.meta.url)), env: { ...process.env, HIBANA_HOME: home } };
const hibana = (...words: string[]) => spawnSync(process.execPath, [CLI, ...words], { ...options, encoding: "utf8" });
const children: ChildProcessWithoutNullStreams[] = [];
const browser = await launchChromium();

/** Starts a script, and gives the address that it prints. */
async function start(script: string, ...args: string[]): Promise<string> {
  const child = spawn(process.execPath, [script, ...args], options);
  children.push(child);
  return String(await once(child.stdout, "data")).trim();
}

async function shoot(name: string, url: string, awaited = "h1"): Promise<void> {
  const page = await browser.newPage({ viewport: { width: 1280, height: 600 } });
  await page.goto(url);
  await page.locator(awaited).first().waitFor();
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: join(out, `${name}-${colorScheme}.png`), fullPage: true });
  }
  await page.emulateMedia({ colorScheme: "light" });
  await page.setViewportSize({ width: 375, height: 700 });
  await page.screenshot({ path: join(out, `${name}-narrow.png`), fullPage: true });
  await page.close();
}

try {
  const app = (await fetch(await start("test/browser/sample-app.ts", gate))).url.replace(/\/jobs$/, "");
  await shoot("running", `${app}/jobs/1`, "[data-kind=straggler]");
  writeFileSync(gate, "");
  await shoot("jobs", `${app}/jobs`, "[data-kind=failure]");
  const { findings } = (await (await fetch(`${app.replace("/apps", "/api/v1/apps")}/jobs`)).json()) as {
    findings: { kind: string; stage: string }[];
  };
  const stageWith = (wanted: string): string => `stages/${findings.find(({ kind }) => kind === wanted)?.stage}`;
  const pages = {
    "failed-job": "jobs/2",
    stage: stageWith("skew"),
    "failed-stage": stageWith("failure"),
    executor: "executors/0",
  };
  for (const [name, path] of Object.entries(pages)) await shoot(name, `${app}/${path}`);
  for (const tab of ["stages", "storage", "executors", "pools", "config"]) await shoot(tab, `${app}/${tab}`);
  spawnSync(process.execPath, ["test/browser/failing-app.ts"], options);
  const history = await start(CLI, "history", "--port", "0");
  await shoot("history", history);
  const [{ id }] = (await (await fetch(`${history}/api/v1/apps?status=failed`)).json()) as { id: string }[];
  for (const path of ["jobs", "jobs/1", "stages/1", "executors"])
    await shoot(`ended-${path.replace("/", "-")}`, `${history}/apps/${id}/${path}`);
  for (const manager of MANAGERS) {
    const { stdout, stderr } = hibana(...clusterUp(manager));
    await start("test/browser/tenant.ts", stdout.trim());
    const conf = [
      "--queue",
      "web",
      "--conf",
      `eventLog.dir=${join(home, "history")}`,
      "--conf",
      "yarn.maxAppAttempts=1",
    ];
    const driverId = hibana("run", "--deploy-mode", "cluster", ...conf, "test/browser/failing-app.ts").stdout.trim();
    while (/: (waiting|running)/.test(hibana("status", driverId).stdout));
    await shoot(manager, /http\S+/.exec(stderr)?.[0] ?? "");
    const tenant = children.pop();
    await (tenant?.kill() && once(tenant, "exit"));
    hibana("cluster", "down");
  }
} finally {
  await browser.close();
  hibana("cluster", "down");
  await Promise.all(children.map((child) => child.kill() && once(child, "exit")));
  rmSync(home, { recursive: true });
}
