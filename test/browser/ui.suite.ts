import { afterAll, expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createContext } from "hibana";
import { launchChromium } from "../../scripts/chromium.ts";
import { startCluster } from "../cluster/support.ts";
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
  expect(await page.locator("#failures details pre").innerText()).toMatch(/at checked .*\n.*sample-app\.ts:55/);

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

test("a page either is current or says that it is not", async () => {
  const conf = { "ui.enabled": true, "ui.port": 0, "eventLog.enabled": false };
  await using first = await createContext({ master: "local", conf });
  await first.range(3).count();
  const { page, faults } = await newPage();
  await page.goto(first.uiUrl);
  const [note, address] = [page.locator("#stale"), page.url()];
  const says = (text) => note.filter({ hasText: text, visible: true }).waitFor();
  const isCurrent = () => note.waitFor({ state: "hidden" });

  await page.locator("#jobs td").first().selectText();
  await first.range(3).count();
  await says("paused where text is selected");
  await page.evaluate(() => getSelection().empty());
  await page.getByRole("link", { name: "Job 1" }).waitFor();
  await isCurrent();

  await page.route(address, (route) => route.fulfill({ status: 500, body: "the disk is full" }));
  await says("500: the disk is full");
  await page.unroute(address);
  await isCurrent();

  // The page's own clock tells how soon it asks again after one slow reply.
  await page.clock.install();
  await page.reload();
  const held = Promise.withResolvers();
  await page.route(address, held.resolve, { times: 1 });
  const slow = await held.promise;
  await page.clock.fastForward(7000);
  await says("slow to answer");
  await page.clock.pauseAt((await page.evaluate(() => Date.now())) + 10_000);
  await slow.continue();
  await isCurrent();
  await Promise.all([page.waitForRequest(address), page.clock.runFor(5000)]);
  await page.clock.resume();

  await first.stop();
  await says("stopped answering");
  await using second = await createContext({ master: "local", conf: { ...conf, "ui.port": new URL(address).port } });
  await says("Another run may have taken its address");
  await follow(page, "See what it serves now.");
  await page.getByText(second.applicationId).waitFor();
  expect(faults).toEqual([]);
  await page.close();
});

/** Of each badge's text against its background, by WCAG's formula. */
function contrasts() {
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  const luminance = (colour) => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const linear = Array.from(pen.getImageData(0, 0, 1, 1).data, (byte) =>
      byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05;
  };
  const badge = document.querySelector(".badge");
  return ["running", "succeeded", "failed", "waiting", "killed"].map((status) => {
    badge.dataset.status = status;
    const [text, ground] = ["color", "backgroundColor"].map((name) => luminance(getComputedStyle(badge)[name]));
    return Math.max(text / ground, ground / text);
  });
}

test("pages can be read on a phone, whatever the names, and the history can be filtered", async () => {
  const { run, serveHistory } = place();
  await run([...RUNTIMES.Bun, join(import.meta.dirname, "failing-app.ts")]);
  const { page, faults } = await newPage();
  await page.setViewportSize({ width: 375, height: 700 });
  const rightOf = async (selector) => {
    const { x, width } = await page.locator(selector).first().boundingBox();
    return x + width;
  };
  await page.goto(await serveHistory());
  expect(await rightOf("#apps .badge")).toBeLessThan(375);
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    expect(Math.min(...(await page.evaluate(contrasts)))).toBeGreaterThanOrEqual(4.5);
  }
  await page.getByLabel("Status").selectOption("succeeded");
  await page.getByRole("button", { name: "Filter" }).click();
  await page.getByText("No run matches").waitFor();
  await page.getByLabel("Status").selectOption("failed");
  await page.getByLabel("Name or id").fill("quarterly");
  await page.keyboard.press("Enter");
  await page.locator("#apps .origin a").click();

  expect(await page.locator("#ending").textContent()).toContain("Caused by SyntaxError");
  expect(await rightOf("#jobs .badge")).toBeLessThan(375);
  expect((await page.locator(".findings li > div").first().boundingBox()).width).toBeGreaterThan(280);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
  const cutWithoutTooltip = () =>
    Array.from(document.querySelectorAll("body *"))
      .filter((it) => getComputedStyle(it).textOverflow === "ellipsis" && !it.title && it.textContent)
      .map((it) => it.outerHTML);
  expect(await page.evaluate(cutWithoutTooltip)).toEqual([]);
  await page.getByRole("link", { name: "Config" }).click();
  for (const cell of ["#written td:nth-child(2)", "#defaults td:nth-child(2)", "#defaults td:nth-child(3)"])
    expect(await rightOf(cell)).toBeLessThan(375);
  expect(faults).toEqual([]);
  await page.close();
});

test("a master's page does not claim an empty cluster while no master leads", async () => {
  await using cluster = await startCluster({ workers: 1, conf: { "master.ui.port": 0 } });
  const { page } = await newPage();
  await page.goto(/page is at (\S+)/.exec(cluster.masters[0].log())[1]);
  cluster.startWorker("w1");
  await page.locator("#workers [data-status=alive]").nth(1).waitFor();
  await cluster.workers[0].stop(5000);
  await page.locator("#workers tr", { hasText: "It has shut down." }).locator("time").waitFor();
  await cluster.nats[Symbol.asyncDispose]();
  await page.getByText("No master leads at the moment").waitFor();
  expect(await page.locator("main").textContent()).not.toMatch(/No worker|No application|0\/0/);
  await page.close();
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
    const queue = { yarn: ["prod.etl"], mesos: ["reports"] }[manager] ?? [];
    expect(application.slice(1, 4 + queue.length)).toEqual(["running", "History", ...queue, "1"]);
    const ownRows = Object.entries(OWN_ROWS[manager] ?? {});
    for (const [name, cells] of ownRows) expect(await cellsOf(page, "manager", name)).toEqual(cells);
    expect((await getJson(url, "/cluster")).jobs).toMatchObject([{ name: "<b>nightly</b>", cores: 1 }]);
    expect(await (await fetch(`${url}/metrics`)).text()).toContain("hibana_cluster_cores_used{} 1\n");

    tenant.child.stdin.end();
    await page.locator("#applications [data-status=succeeded]").waitFor();
    await follow(page, "History");
    await page.locator("h1", { hasText: "<b>nightly</b>" }).locator("[data-status=succeeded]").waitFor();
    expect(faults).toEqual([]);
    await page.close();
  } finally {
    await hibana("cluster", "down");
  }
});
