// Installs Hibana in empty projects outside the checkout, and runs the files that docs/install.md shows.
import { beforeAll, describe, expect, test } from "bun:test";
import { cpSync, existsSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { getJson, until } from "../support/programs.ts";
import { HAS_NODE, NODE } from "../support/runtimes.ts";
import { testShellBlocks } from "./cases/shell-blocks.ts";
import { testTools } from "./cases/tools.ts";
import { testVersions } from "./cases/versions.ts";
import { DENO, INSTALL_MS, manifest, ROOT, RUNTIMES, shown, useOutside } from "./package.ts";

const { project, tarball, gitUrl } = useOutside();
const entries = readdirSync(join(ROOT, "packages")).filter((name) => existsSync(join(ROOT, "packages", name, "src")));

const files = {
  ...shown,
  "imports.js": 'import "hibana";',
  "entries.ts": `${entries.map((name, n) => `import * as entry${n} from "hibana/${name}";`).join("\n")}
    console.log(JSON.stringify([${entries.map((_, n) => `Object.keys(entry${n}).sort()`)}]));`,
  "types.ts": `import type { Conf, HibanaContext } from "hibana";
    import type { Policy } from "hibana/core";
    declare const sc: HibanaContext;
    export const sums: [string, number][] = await sc.parallelize(["a"]).map((word) => [word, 1]).reduceByKey((a, b) => a + b).collect();
    // @ts-expect-error
    sc.parallelize([1]).map((n) => n.length);
    export const region: string = sc.conf.get("s3.region");
    // @ts-expect-error
    export const conf: Conf = { "yarn.preemption": 1 };
    // @ts-expect-error
    export const policy: Policy = { compare: () => "first" };`,
};

const ways = {
  "npm, from the tarball": async () => ["npm", "install", await packed],
  // The quick start makes its own folder, whose contents then take the project's place.
  "npm, from git": async () => {
    const typed = shown["install.sh"].replace("git+file:///path/to/hibana", await url);
    return ["bash", "-ec", `rm package.json; cd "$(mktemp -d -p ..)"; ${typed} mv * ${projects["npm, from git"].dir}`];
  },
  "Bun, from the tarball": async () => ["bun", "add", await packed],
  "Bun, from git": async () => ["bun", "add", "--trust", await url],
  "Bun, from git, unbuilt": async () => ["bun", "add", await url],
};
const projects = Object.fromEntries(Object.keys(ways).map((way) => [way, project(files)]));
const installs = {};

/** For a machine with no Bun of its own: the first on its PATH only fails. */
const { dir: decoy } = project();
writeFileSync(join(decoy, "bun"), "#!/bin/sh\nexit 127", { mode: 0o755 });
const onlyNode = {
  PATH: decoy + delimiter + process.env.PATH,
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
};

let packed = null;
let url = null;

// They mostly wait for the registry, so they all run at once.
beforeAll(() => {
  [packed, url] = [tarball(), gitUrl()];
  for (const [way, command] of Object.entries(ways)) {
    installs[way] = command().then((argv) => projects[way].output(argv, argv[0] === "bun" ? {} : onlyNode));
  }
  return Promise.allSettled(Object.values(installs));
}, INSTALL_MS);

describe.each(Object.keys(ways))("installed by %s", (way) => {
  const { dir, output, hibana } = projects[way];
  beforeAll(() => installs[way]);

  test("a job runs on Bun, by the command, on a local cluster and under bun test", async () => {
    for (const argv of [["bun"], [hibana, "run"], [hibana, "run", "--master", "local-cluster[1,1,256]"]]) {
      expect(await output([...argv, "job.ts"])).toBe(shown["output.txt"]);
    }
    await output(["bun", "test", "./job.test.ts"]);
    expect(await output([hibana, "--version"])).toContain(manifest.version);
  });

  test("every entry point has the exports that its sources have", async () => {
    const modules = await Promise.all(entries.map((name) => import(`../../packages/${name}/src/index.ts`)));
    expect(JSON.parse(await output(["bun", "entries.ts"]))).toEqual(modules.map((each) => Object.keys(each).sort()));
  });

  if (way.endsWith("unbuilt")) return;

  test.each(RUNTIMES.slice(1))("a job runs on %s", async (_, command) => {
    expect(await output([...command, "job.ts"])).toBe(shown["output.txt"]);
  });

  test("the declarations check a program", async () => {
    // Stands for `@types/bun`, which only refers to this package.
    symlinkSync(join(ROOT, "node_modules/bun-types"), join(dir, "node_modules/@types/bun"));
    await output(["tsc"]);
    await output(["tsc", "--module", "nodenext"]);
  });
});

describe("the quick start", () => {
  const { script } = projects["npm, from git"];

  test("needs only Node.js", async () => expect(await script(shown["run.sh"], onlyNode)).toBe(shown["output.txt"]));

  test.skipIf(!HAS_NODE)("runs in each of the other ways", async () => {
    expect(await script(shown["other-ways.sh"])).toBe(shown["output.txt"].repeat(4));
  });

  test(
    "in the README counts words in a clone",
    async () => {
      const [line] = shown["clone.sh"].split("\n");
      expect(
        await project().script(`git clone ${(await url).slice("git+".length)} clone; cd clone; ${line}`, onlyNode),
      ).toMatch(/\bthe\b/);
    },
    INSTALL_MS,
  );
});

testShellBlocks(projects["npm, from the tarball"]);
testVersions(project, projects["npm, from the tarball"]);
testTools(project, () => packed);

describe("the tarball", () => {
  const { dir, output, start, hibana } = projects["npm, from the tarball"];

  test("holds no sources or tests, and leaves no build in the checkout", async () => {
    const path = await packed;
    const names = (await output(["tar", "-tzf", path])).trim().split("\n");
    expect(names.filter((name) => /(?<!\.d)\.ts$|\/test\//.test(name))).toEqual([]);
    expect(names).toContain("package/dist/BUNDLED-LICENSES.txt");
    expect(existsSync(join(path, "../dist"))).toBe(false);
  });

  test.each([["Bun", [hibana]], ...RUNTIMES.slice(1).map(([name, command]) => [name, [...command, hibana]])])(
    "serves the history of a run on %s, with every asset",
    async (runtime, command) => {
      await output([...command, "run", "--name", runtime, "job.ts"]);
      const [url] = await start([...command, "history", "--port", "0"]).says(/http\S+(?=\n)/);
      const { id } = await until(async () => (await getJson(url, "/apps")).find(({ name }) => name === runtime));
      expect((await getJson(url, `/apps/${id}/stages/0`)).stage.status).toBe("succeeded");
      const pending = new Set(["/", `/apps/${id}/jobs/0`]);
      for (const path of pending) {
        const response = await fetch(url + path);
        expect([path, response.status]).toEqual([path, 200]);
        for (const [, name] of (await response.text()).matchAll(/"(?:\/assets|\.)\/([\w.]+)"/g))
          pending.add(`/assets/${name}`);
      }
      expect([...pending]).toEqual(expect.arrayContaining(["/assets/page.css", "/assets/uplot.js"]));
    },
  );

  test.each(RUNTIMES)("reads and writes every format, and runs the Effect example, on %s", async (runtime, command) => {
    for (const file of ["test/fixtures/round-trip.ts", "examples/effect-program.ts"]) {
      cpSync(join(ROOT, file), join(dir, "outside", file));
    }
    expect(await output([...command, "outside/test/fixtures/round-trip.ts", join(dir, runtime)])).toBe("ok\n");
    expect(await output([...command, "outside/examples/effect-program.ts"])).toBe(
      [
        ...["  span report", "  span meanOf in report", "  span hibana.mean in meanOf", "mean: 3"],
        ...["  span meanOf in report", "  span hibana.mean in meanOf", 'RangeError: "x" is not a number'],
        ...["  span hibana.count in report", "timed out: true", "streamed: 10", ""],
      ].join("\n"),
    );
  });

  test.each(["standalone", "yarn", "mesos"])("runs a %s cluster on Deno", async (manager) => {
    const flags = ["--master", "local-cluster[1,1,1024]", "--conf", `localCluster.manager=${manager}`];
    expect(await output([...DENO, hibana, "run", ...flags, "job.ts"])).toBe(shown["output.txt"]);
  });

  test("runs a job under deno test", async () => {
    const source = `import { createContext } from "hibana";
      Deno.test("sums", async () => {
        await using sc = await createContext();
        const factor = 7;
        console.log("sum", await sc.range(0, 4).map((n) => n * factor).sum());
      });`;
    writeFileSync(join(dir, "outside.test.ts"), source);
    expect(await output([...shown["deno-test.sh"].trim().split(" "), "outside.test.ts"])).toContain("sum 42");
    rmSync(join(dir, "outside.test.ts"));
  });

  test.each(RUNTIMES)("reports a failure with the user's lines, on %s", async (_, command) => {
    const source = `import { createContext } from "hibana";
      const rdd = (await createContext()).range(0, 4).map(() => {
        throw new RangeError("too big");
      });
      await rdd.count();`;
    writeFileSync(join(dir, "fails.js"), source);
    const { message } = await output([...command, "fails.js"]).catch((error) => error);
    for (const part of ["exited with 1", "too big", "fails.js:3", "fails.js:5"]) expect(message).toContain(part);
  });

  test("lets a program end that has loaded its own Effect, and has not stopped its context", async () => {
    const source = `import "effect/Effect";
      import { createContext } from "hibana";
      console.log(await (await createContext()).range(0, 4).count());`;
    writeFileSync(join(dir, "unstopped.js"), source);
    expect(await output(["bun", "unstopped.js"])).toBe("4\n");
  });

  test("can be required", async () => {
    const source = `const { createContext } = require("hibana");
      const factor = 7;
      createContext().then((sc) => sc.range(0, 4).map((n) => n * factor).sum()).then(console.log);`;
    writeFileSync(join(dir, "required.cjs"), source);
    for (const [, command] of RUNTIMES) expect(await output([...command, "required.cjs"])).toContain("42");
  });

  test("has a shell", async () => {
    const input = "const factor = 7;\nawait sc.range(0, 4).map((n) => n * factor).sum()\n";
    expect(await output([hibana, "shell"], { input })).toContain("42");
  });

  test("has a command that falls back to Node.js and Deno, and says what to install if there is none", async () => {
    const { dir: bin } = project();
    const env = { PATH: bin, HOME: bin, BUN_INSTALL: undefined, DENO_INSTALL: undefined };
    await expect(output([hibana, "run", "job.ts"], env)).rejects.toThrow(/exited with 127:\n.*npm install bun/);
    if (HAS_NODE) {
      symlinkSync(NODE, join(bin, "node"));
      expect(await output([hibana, "run", "job.ts"], env)).toBe(shown["output.txt"]);
      rmSync(join(bin, "node"));
    }
    symlinkSync((await output(["deno", "eval", "console.log(Deno.execPath())"])).trim(), join(bin, "deno"));
    expect(await output([hibana, "run", "job.ts"], env)).toBe(shown["output.txt"]);
  });
});
