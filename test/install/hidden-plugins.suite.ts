import { expect, test } from "bun:test";
import { DENO, useOutside } from "./package.ts";
import { addExamples, JOB_OUTPUT, ON_EXECUTORS, usedIn } from "./plugins.ts";

const { project, tarball } = useOutside();

test("workers on either runtime run plugins from a project that they cannot see", async () => {
  const [app, workers] = [project(), project()];
  const path = await tarball();
  for (const { output } of [app, workers]) await output(["bun", "add", path]);
  addExamples(app.dir);
  const asRoot = process.getuid() === 0 ? [] : ["--map-root-user"];
  const hidingApp = ["unshare", ...asRoot, "--mount", "sh", "-ec", 'mount -t tmpfs none "$0"; exec "$@"', app.dir];

  for (const command of [[workers.hibana], [...DENO, workers.hibana]]) {
    const { dir: lake } = project();
    const env = { LAKE_ROOT: lake, HIBANA_HOME: lake };
    const master = await workers.output([...hidingApp, ...command, "cluster", "up", "--cores", "1"], env);
    try {
      expect(await app.output(["bun", "job.ts"], { ...env, HIBANA_MASTER: master.trim() })).toBe(JOB_OUTPUT);
      expect(usedIn(lake).plugins).toEqual(expect.arrayContaining([...ON_EXECUTORS, "fileSystem"]));
    } finally {
      await workers.output([...command, "cluster", "down"], env);
    }
  }
}, 600_000);
