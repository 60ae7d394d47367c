import { afterAll, expect, test } from "bun:test";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { makeSettings } from "@hibana/core";
import * as Effect from "effect/Effect";
import { loadPoolLayout } from "../src/index.ts";

const dir = mkdtempSync(join(tmpdir(), "hibana-pools-"));
afterAll(() => rmSync(dir, { recursive: true }));

const load = (conf) => Effect.runPromise(Effect.merge(Effect.flatMap(makeSettings(conf), loadPoolLayout)));
function loadXml(xml, spell = (path) => path) {
  const path = join(dir, "fairscheduler.xml");
  writeFileSync(path, xml);
  return load({ "spark.scheduler.allocation.file": spell(path) });
}

const XML = `<?xml version="1.0"?>
<!-- <pool name="old"/> -->
<allocations>
  <pool name="R&amp;D">
    <schedulingMode> fair </schedulingMode>
    <weight>2</weight>
    <minShare>3</minShare>
    <pool name="café"><weight></weight></pool>
  </pool>
</allocations>`;

test.each([
  ["as written", XML],
  ["with a byte-order mark and CRLF", `\ufeff${XML.replaceAll("\n", "\r\n")}`],
  ["after a blank line", `\n${XML}`],
  ["by its URL", XML, (path) => pathToFileURL(path).href],
])("reads fairscheduler.xml %s", async (...[, xml, spell]) => {
  const { mode, pools } = await loadXml(xml, spell);
  expect(mode).toBe("FAIR");
  expect([...pools.values()]).toEqual([
    { name: "R&D", parent: undefined, mode: "FAIR", weight: 2, minShare: 3 },
    { name: "café", parent: "R&D", mode: "FIFO", weight: 1, minShare: 0 },
  ]);
});

test.each([
  ["<allocations><pool name='a'></allocations>", /fairscheduler.xml.*line 1/],
  ["", /fairscheduler.xml.*[Rr]oot element/],
  ["<configuration/>", /not <allocations>/],
  ["<allocations><queue name='a'/></allocations>", /<queue>/],
  ["<allocations><pool/></allocations>", /no name/],
  ["<allocations><pool name='a'/><pool name='a'/></allocations>", /"a" is defined twice/],
  ["<allocations><pool name='a'><minshare>1</minshare></pool></allocations>", /Did you mean "minShare"/],
  ["<allocations><pool name='a'><weight>two</weight></pool></allocations>", /weight "two"/],
])("refuses %j", async (xml, message) => {
  expect(await loadXml(xml)).toMatchObject({ _tag: "ConfigError", message: expect.stringMatching(message) });
});

test.each([
  [{ "scheduler.allocation.file": join(dir, "absent.xml") }, /absent.xml.*ENOENT/],
  [{ "scheduler.pools": "{etl" }, /expected an object or JSON/],
  [{ "scheduler.pools": { a: 2 } }, /"a" must be an object/],
  [{ "scheduler.pools": { a: { weight: 0 } } }, /above 0/],
  [{ "scheduler.pools": { a: { minShare: -1 } } }, /whole number/],
  [{ "scheduler.pools": { a: { schedulingMode: "LIFO" } } }, /FIFO or FAIR/],
  [{ "scheduler.pools": { a: { pools: ["b"] } } }, /nested pools in an object/],
])("refuses the settings %#", async (conf, message) => {
  expect(await load(conf)).toMatchObject({ _tag: "ConfigError", message: expect.stringMatching(message) });
});

test("pools may be JSON, and do not override a mode that is set", async () => {
  const { mode, pools } = await load({ "scheduler.pools": '{"etl": {"weight": 2}}', "scheduler.mode": "FIFO" });
  expect([mode, pools.get("etl").weight]).toEqual(["FIFO", 2]);
});
