import { afterAll, expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { launchChromium } from "../../scripts/chromium.ts";
import { CLI, getJson, RUNTIMES, usePrograms } from "../support/programs.ts";
import { clusterUp, MANAGERS } from "./clusters.ts";

const place = usePrograms();
const browser = await launchChromium();
afterAll(() => browser.close());

/** Also gathers what must never happen: a script error, a broken rule of the page's policy, a request to elsewhere. */
async function newPage() {
  const page = await browser.newPage();
  const faults = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).hostname !== "127.0.0.1" && faults.push(request.url()));
  return { page, faults };
}

const follow = (scope, name) => scope.getByRole("link", { name, exact: true }).first().click();

/** From the list of jobs, as someone would who has only been told that the run was slow and failed. */
async function findTheCauses(page) {
  await follow(page, "Jobs");
  await page.locator("[data-kind=failure] a").click();
  expect(await page.locator("#failures .own").first().textContent()).toMatch(/at checked .*sample-app\.ts:\d+/);
  expect(await page.locator("#failures").textContent()).toContain("if (customer === 0) throw new RangeError(");
  expect(await page.locator("#failures b").textContent()).toBe(
    `RangeError: <img src=x onerror="document.title='run'"> is not a customer`,
  );
  expect(await page.locator("main img").count()).toBe(0);
  await page.getByText("The whole stack").click();
  expect(await page.locator("#failures details pre").innerText()).toMatch(/at checked .*\n.*sample-app\.ts:53/);

  await follow(page, "Job 2");
  await page.locator(".stage[data-status=skipped]").waitFor();
  await follow(page, "Jobs");
  await follow(page, "Job 1");
  expect(await page.locator(".step.cached").textContent()).toContain("customers");
  expect(await page.locator("#dag .code").allTextContents()).toContain(".join(customers, 16)");
  const skew = page.locator("[data-kind=skew]");
  const [, partition, records] = /Partition (\d+) is skewed: it read ([\d,]+)/.exec(await skew.textContent());
  expect(Number(records.replaceAll(",", ""))).toBeGreaterThan(600_000);
  await skew.getByRole("link").click();
  await page.locator("#timeline canvas").waitFor();
  expect(await page.locator("#task td").allTextContents()).toEqual(expect.arrayContaining([partition, records]));
  expect(await page.locator("#distributions canvas").count()).toBeGreaterThanOrEqual(3);
}

async function useTheTimeline(page) {
  const plot = page.locator("#timeline .u-over");
  await plot.scrollIntoViewIfNeeded();
  const { x, y, width } = await plot.boundingBox();
  await page.mouse.move(x + width * 0.3, y + 12);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.6, y + 12, { steps: 4 });
  await page.mouse.up();
  await follow(page, "Show the whole stage");
  await page.waitForURL((url) => !url.searchParams.has("from"));
  // The first lane starts with the stage's first task.
  await plot.hover({ position: { x: 3, y: 12 } });
  const [, task] = /^Task (\d+), partition \d+: succeeded/.exec(await page.locator("#tip").textContent());
  await plot.click({ position: { x: 3, y: 12 } });
  await page.getByRole("heading", { name: `Task ${task}`, exact: true }).waitFor();
}

test.each(Object.keys(RUNTIMES))("follows a live run on %s, and reopens it from the history", async (runtime) => {
  const { dir, start, serveHistory } = place();
  const app = start([...RUNTIMES[runtime], join(import.meta.dirname, "sample-app.ts"), join(dir, "gate")]);
  const { page, faults } = await newPage();
  await page.goto((await app.says(/http\S+(?=\n)/))[0]);
  await follow(page, "Job 1");
  await page.getByText("Partition 5 is a straggler: it has run for").waitFor();
  await page.locator("#stages").getByText("11/12").waitFor();

  await page.evaluate(() => Object.assign(window, { wasNotReloaded: true }));
  writeFileSync(join(dir, "gate"), "");
  await page.locator("h1 [data-status=succeeded]").waitFor();
  expect(await page.evaluate(() => window.wasNotReloaded)).toBe(true);
  await app.says(/failed\n/);
  await findTheCauses(page);

  app.child.stdin.end();
  expect(await app.ended).toBe(0);
  await page.getByText("The server has stopped answering").waitFor();

  await page.goto(await serveHistory(RUNTIMES[runtime]));
  await follow(page, "daily-orders");
  await findTheCauses(page);
  await useTheTimeline(page);
  for (const [tab, text] of Object.entries({ Storage: "MEMORY_ONLY", Pools: "reports", Config: "(hidden)" })) {
    await follow(page, tab);
    await page.getByText(text, { exact: true }).waitFor();
  }
  expect(await page.content()).not.toContain("do-not-show-this-key");
  expect(faults).toEqual([]);
});

test("trades a token in the address for a cookie", async () => {
  const url = await place({
    "hibana.config.ts": 'export default { conf: { "ui.token": "open sesame;" } };',
  }).serveHistory();
  const { page } = await newPage();
  expect((await page.goto(new URL(url).origin)).status()).toBe(401);
  await page.goto(url);
  await page.getByText("No run has been recorded here").waitFor();
  expect(page.url()).not.toContain("token");
});

const cellsOf = (page, id, name) =>
  page
    .locator(`#${id} tr`, { has: page.getByText(name, { exact: true }) })
    .first()
    .locator("td")
    .allTextContents();

/** What only this manager shows of the tenant, which holds one core of four. */
const OWN_ROWS = {
  yarn: {
    "prod.etl": ["prod.etl", "40", "100", "25", "1", "1,920", "1", "0"],
    dev: ["dev", "20", "50", "0", "0", "0", "0", "0"],
  },
  mesos: { reports: ["<b>nightly</b>", "reports", "3", "25", "no", expect.any(String)] },
};

test.each(MANAGERS)("the page of a %s master follows an application", async (manager) => {
  const { run, start } = place();
  const hibana = (...words) => run([...RUNTIMES.Bun, CLI, ...words]);
  try {
    const { stdout, stderr } = await hibana(...clusterUp(manager));
    const [, url] = /page is at (\S+)/.exec(stderr);
    const { page, faults } = await newPage();
    await page.goto(url);
    await page.getByText("No application has been submitted").waitFor();
    expect(await page.locator("#workers [data-status=alive]").count()).toBe(2);

    const tenant = start([...RUNTIMES.Bun, join(import.meta.dirname, "tenant.ts"), stdout.trim()]);
    await tenant.says(/10/);
    await page.reload();
    const application = await cellsOf(page, "applications", "<b>nightly</b>");
    expect(application.slice(2, 4)).toEqual(["running", "1"]);
    const ownRows = Object.entries(OWN_ROWS[manager] ?? {});
    for (const [name, cells] of ownRows) expect(await cellsOf(page, "manager", name)).toEqual(cells);
    expect((await getJson(url, "/cluster")).jobs).toMatchObject([{ name: "<b>nightly</b>", cores: 1 }]);
    expect(await (await fetch(`${url}/metrics`)).text()).toContain("hibana_cluster_cores_used{} 1\n");

    tenant.child.stdin.end();
    await page.locator("#applications [data-status=succeeded]").waitFor();
    expect(faults).toEqual([]);
    await page.close();
  } finally {
    await hibana("cluster", "down");
  }
});
