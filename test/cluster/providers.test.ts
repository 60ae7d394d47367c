import { describe, expect, test } from "bun:test";
import { existsSync, writeFileSync } from "node:fs";
import { getPriority } from "node:os";
import { join } from "node:path";
import { createContext } from "hibana";
import { backgroundCluster } from "../../examples/plugins/background-cluster.ts";
import { writeProject } from "./project.ts";
import { hibana, ROOT, temporaryFolder, until } from "./support.ts";

/** A project with this script and hibana.config.ts, and the command line as run in it. */
function projectWith(script, config) {
  const project = writeProject(script);
  writeFileSync(join(project.path, "hibana.config.ts"), config);
  const env = { HIBANA_HOME: join(project.path, "home"), HIBANA_MASTER: "" };
  return { ...project, cli: (...args) => hibana(args, env, project.path) };
}

describe("a plugin's setting", () => {
  const plugins = { clusterProviders: [backgroundCluster] };

  test("has its default, and reaches the provider", async () => {
    using folder = temporaryFolder();
    for (const [given, added] of [
      [undefined, 10],
      [3, 3],
    ]) {
      const conf = { "background.niceness": given, "executor.instances": 1 };
      await using sc = await createContext({ master: `background://${folder.path}`, conf, plugins });
      expect(sc.conf.get("background.niceness")).toBe(added);
      const priorities = sc.range(0, 1).map(() => getPriority());
      expect(await priorities.first()).toBe(Math.min(19, getPriority() + added));
    }
  });

  test.each([
    [{ "background.niceness": "low" }, plugins, 'Bad value "low" for "background.niceness"'],
    [{ "background.nicenes": 1 }, plugins, 'Did you mean "background.niceness"?'],
    [{ "background.niceness": 1 }, {}, 'Unknown setting "background.niceness"'],
  ])("%j is checked", async (conf, plugins, message) => {
    await expect(createContext({ conf, plugins })).rejects.toThrow(message);
  });
});

test.each([
  [{ master: "backgrund://x", plugins: { clusterProviders: [backgroundCluster] } }, 'Did you mean "background"?'],
  [{ master: "background://x" }, 'Unknown master "background://x"'],
  [{ master: "local-cluster[1,1,256]", conf: { "localCluster.manager": "yran" } }, 'Did you mean "yarn"?'],
  [{ plugins: { clusterProviders: backgroundCluster } }, "plugins.clusterProviders must be a list"],
  [{ plugins: { clusterProviders: [{ scheme: "mine" }] } }, "plugins.clusterProviders must be a list"],
  [{ plugins: { clusterProviders: [{ ...backgroundCluster, scheme: "my.own://" }] } }, "small letters, digits"],
])("%# is refused", async (options, message) => {
  await expect(createContext(options)).rejects.toThrow(message);
});

test("run, status, logs and kill reach a plugin's provider, and what it lacks is refused", async () => {
  using project = projectWith(
    `import { writeFileSync } from "node:fs";
    const sc = await createContext();
    await sc.range(0, 1).foreach(() => writeFileSync("started", ""));
    await sc.range(0, 1).mapAsync(() => new Promise((done) => setTimeout(done, 1e6))).count();`,
    `import { backgroundCluster } from "${ROOT}/examples/plugins/background-cluster.ts";
    const plugins = { clusterProviders: [backgroundCluster, { scheme: "bare", layer: backgroundCluster.layer }] };
    export default { master: "background://jobs", plugins };`,
  );
  const { cli } = project;
  const run = cli("run", "--num-executors", "1", "--conf", "background.niceness=1", "job.ts");
  await Promise.race([run, until(() => existsSync(join(project.path, "started")))]);
  const [{ id }] = JSON.parse((await cli("status", "--json")).stdout).jobs;
  const [status, logs] = [await cli("status"), await cli("logs", id)];
  expect((await cli("kill", id)).stdout).toBe(`${id} is being killed.\n`);
  expect(status.stdout).toMatch(new RegExp(`^background://.*\n\nJOB .*\n${id} +job.ts +running +1`));
  expect(logs.stdout).toContain(`Executor 0 of ${id} is running.`);
  expect(await run).toMatchObject({ code: 1, stderr: expect.stringContaining("The application was killed.") });
  expect((await cli("status", id)).stdout).toContain("killed");

  for (const [words, message] of [
    ["kill app-x", "knows of no app-x"],
    ["status --conf background.niceness=-1", 'Bad value "-1" for "background.niceness"'],
    ["run --deploy-mode cluster job.ts", "background:// runs no drivers"],
    ["worker", "background:// needs no master or worker"],
    ["pod background", "background:// creates no pods"],
    ["status --master bare://", "bare:// cannot show, submit or kill jobs"],
  ]) {
    expect(await cli(...words.split(" "))).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  }
});

test("a plugin's daemons run under cluster up and local-cluster, with its settings and its own programs", async () => {
  // The YARN-like manager is the one whose containers also run a program of its own.
  using project = projectWith(
    "console.log(await (await createContext()).range(0, 10).sum());",
    `import "hibana";
    import { writeFileSync } from "node:fs";
    import * as Effect from "${Bun.resolveSync("effect/Effect", ROOT)}";
    import { natsProvider } from "hibana/cluster";
    import { yarnManager } from "hibana/cluster-yarn";
    import { Config, text } from "hibana/core";
    const greet = Effect.map(Config, (config) => writeFileSync(config.get("mine.file"), ""));
    const provider = natsProvider("mine", { ...yarnManager, master: Effect.zipRight(greet, yarnManager.master) });
    export default { plugins: { clusterProviders: [{ ...provider, settings: { "mine.file": text("default", "") } }] } };`,
  );
  const { cli } = project;
  const up = await cli(..."cluster up --manager mine --cores 2 --memory 16g --conf mine.file=given".split(" "));
  try {
    expect(up).toMatchObject({ stdout: expect.stringMatching(/^mine:\/\/127\.0\.0\.1:\d+\n$/) });
    expect(existsSync(join(project.path, "given"))).toBe(true);
    const flags = ["--master", up.stdout.trim(), "--num-executors", "1", "--conf", "mine.file=other"];
    const id = (await cli("run", ...flags, "--deploy-mode", "cluster", "job.ts")).stdout.trim();
    await until(async () => /succeeded|failed/.test((await cli("status", id)).stdout));
    expect((await cli("logs", id)).stdout).toContain("45\n");
  } finally {
    await cli("cluster", "down");
  }
  const local = await cli("run", "--master", "local-cluster[1,1,256]", "--conf", "localCluster.manager=mine", "job.ts");
  expect(local).toMatchObject({ stdout: "45\n" });
  expect(existsSync(join(project.path, "default"))).toBe(true);
});
