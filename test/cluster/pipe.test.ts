import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { createContext } from "hibana";
import { areGone } from "./processes.ts";
import { writeProject } from "./project.ts";
import { ROOT, temporaryFolder, until } from "./support.ts";

/** A command that reads a line and then idles, with a child of its own. Each leaves its id as a file's name. */
const idler = (folder) => ["sh", "-c", 'read -r _; sleep 300 & touch "$0/$!" "$0/$$"; echo started; wait', folder.path];

async function idlersIn(folder) {
  await until(() => readdirSync(folder.path).length === 2);
  return readdirSync(folder.path).map(Number);
}

test.each([
  ["Bun", "local[1]", [process.execPath]],
  ["Deno", "local[1]", [join(ROOT, "node_modules/.bin/deno"), "run", "-A"]],
  ["Bun", "local-cluster[1,1,256]", [process.execPath]],
])("a piped command and its children end with a driver that is killed: %s, %s", async (_, master, runtime) => {
  using folder = temporaryFolder();
  using project = writeProject(`
    const sc = await createContext({ master: "${master}" });
    await sc.range(0, 1, 1, 1).pipe(${JSON.stringify(idler(folder))}).count();`);
  const driver = Bun.spawn([...runtime, project.script], { cwd: project.path, env: process.env });
  const pids = await idlersIn(folder).finally(() => driver.kill("SIGKILL"));
  expect(await until(() => areGone(...pids))).toBe(true);
});

test("a command ends with a process that is killed before its event loop turns again", async () => {
  using folder = temporaryFolder();
  const source = `
    import { writeSync } from "node:fs";
    import { spawnTethered } from "./packages/task/src/operators/tethered.ts";
    const task = { defer() {}, scratchDir: () => ${JSON.stringify(folder.path)} };
    writeSync(1, String(spawnTethered(task, ["sleep", "300"], process.env).pid));
    process.kill(process.pid, "SIGKILL");`;
  const pid = Number(await Bun.spawn([process.execPath, "-e", source], { cwd: ROOT }).stdout.text());
  expect(pid).toBeGreaterThan(0);
  expect(await until(() => areGone(pid))).toBe(true);
});

test("they also end with a task that needs no more of their output", async () => {
  using folder = temporaryFolder();
  await using sc = await createContext({ master: "local[1]" });
  expect(await sc.range(0, 1, 1, 1).pipe(idler(folder)).first()).toBe("started");
  const pids = await idlersIn(folder);
  expect(await until(() => areGone(...pids))).toBe(true);
});
