import { expect, test } from "bun:test";
import { mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { DRIVER } from "@hibana/core";
import { makeInProcessTransport } from "@hibana/executor";
import { packScript, unpackScript } from "../src/code/archive.ts";
import { inMirror } from "../src/code/layout.ts";
import { serveCode } from "../src/code/serve.ts";
import { GetCode, ListCode } from "../src/link/requests.ts";
import { scoped, temporaryFolder } from "./support.ts";

const store = "node_modules/.store";
const files = {
  "job.ts":
    'import type { T } from "types-only"; import { a } from "./lib/a"; import top from "top"; console.log(a, top, (await import("./late.mjs")).default);',
  "lib/a.ts": 'export { a } from "./b.cjs";',
  "lib/b.cjs": 'exports.a = require("./data.json").a;',
  "lib/data.json": '{ "a": 1 }',
  "late.mjs": "export default 3;",
  ".env": "PASSWORD=1",
  "node_modules/unused/index.js": "",
  [`${store}/node_modules/top/package.json`]:
    '{ "dependencies": { "@scope/deep": "1" }, "optionalDependencies": { "absent": "1" } }',
  [`${store}/node_modules/top/index.js`]: 'module.exports = require("@scope/deep");',
  [`${store}/node_modules/@scope/deep/index.js`]:
    'module.exports = require("fs").readFileSync(__dirname + "/value.txt", "utf8");',
  [`${store}/node_modules/@scope/deep/value.txt`]: "2",
};

function project() {
  const folder = temporaryFolder();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder.path, name)), { recursive: true });
    writeFileSync(join(folder.path, name), text);
  }
  symlinkSync(".store/node_modules/top", join(folder.path, "node_modules/top"));
  return folder;
}

test("a packed script runs without its project, and takes only what it imports", async () => {
  using source = project();
  using mirror = temporaryFolder();
  const archive = await packScript(join(source.path, "job.ts"));
  rmSync(source.path, { recursive: true });
  await unpackScript(archive, mirror.path);
  const copy = inMirror(mirror.path, source.path);
  expect(await Bun.$`${process.execPath} --no-install ${join(copy, "job.ts")}`.text()).toBe("1 2 3\n");
  expect(readdirSync(copy).sort()).toEqual(["job.ts", "late.mjs", "lib", "node_modules"]);
  expect(readdirSync(join(copy, "node_modules")).sort()).toEqual([".store", "top"]);
});

test("the driver gives executors packages and what tasks name, and no other file", async () => {
  using source = project();
  await using scope = scoped();
  const url = (name) => pathToFileURL(join(source.path, name)).href;
  const transport = await scope.run(makeInProcessTransport);
  (await scope.run(serveCode(transport)))({ modules: [{ module: url("late.mjs"), export: "default" }] });
  const ask = (endpoint, request) => scope.run(transport.call(DRIVER, endpoint, request));
  expect((await ask(ListCode, url(`${store}/node_modules/top/index.js`))).parts).toHaveLength(2);
  expect(await ask(GetCode, (await ask(ListCode, url("late.mjs"))).parts[0])).toHaveLength(1);
  await expect(ask(ListCode, url(".env"))).rejects.toThrow("no task uses it");
  await expect(ask(GetCode, join(source.path, ".env"))).rejects.toThrow("no module needs it");
});
