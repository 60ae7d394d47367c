import { describe, expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CLI, getJson, RUNTIMES, usePrograms } from "../support/programs.ts";

const place = usePrograms();
const START = `import { existsSync } from "node:fs"; import { createContext } from "hibana";
await using sc = await createContext({ master: process.argv[2] ?? "local[2]" });`;

describe.each(Object.keys(RUNTIMES))("on %s", (name) => {
  const runtime = RUNTIMES[name];

  test("an uncaught failure prints one short report", async () => {
    const throws = `  if (n === 7) throw Object.assign(new RangeError("bad \\x1b[2Jrow"), { row: n });`;
    const { run } = place({ "job.ts": `${START}\nawait sc.range(0, 10, 1, 4).map((n) => {\n${throws}\n}).count();` });
    expect(await run([...runtime, "job.ts"])).toEqual({
      code: 1,
      stdout: "",
      stderr: `TaskFailedError in stage 0: RangeError: bad  [2Jrow
Partition 3 of count at job.ts:5 failed 4 times.
It was thrown at job.ts:4.
    row: 7
    at job.ts:4  ${throws.trim()}\n`,
    });
  });

  test.each([
    ["a promise that nobody awaits", "void main();"],
    ["Effect.runPromise", 'await (await import("effect/Effect")).runPromise(parsed.count());'],
  ])("so does one in %s, even from a callback that ends in a call", async (_, ending) => {
    const parse = "const parsed = sc.parallelize([`{`], 1).map((line) => JSON.parse(line));";
    const job = [
      START.replace("await using", "const"),
      parse,
      "const main = async () => await parsed.count();",
      ending,
    ];
    const { code, stderr } = await place({ "job.ts": job.join("\n") }).run([...runtime, "job.ts"]);
    expect([code, ...stderr.split("\n")]).toEqual([
      1,
      expect.stringMatching(/^TaskFailedError in stage 0: SyntaxError/),
      expect.stringMatching(/^Partition 0 of count at job.ts:\d failed 4 times/),
      "It was thrown at job.ts:3.",
      `    at job.ts:3  ${parse}`,
      "",
    ]);
  });

  test("other errors, and programs with a handler of their own, are left alone", async () => {
    const { run } = place({
      "own.ts": `${START} Promise.reject(new Error("my own"));`,
      "handled.ts": `${START} process.on("uncaughtException", (error) => console.log(error._tag)); await sc.emptyRDD().first();`,
    });
    expect(await run([...runtime, "own.ts"])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/error: .*my own/i),
    });
    expect(await run([...runtime, "handled.ts"])).toMatchObject({ stdout: "UsageError\n", stderr: "" });
  });

  test("a terminal gets a bar for a slow stage, which is erased before anything else is printed", async () => {
    const wait = `async (n) => { while (n === 3 && !existsSync("gate")) await new Promise((go) => setTimeout(go, 20));
      if (n === 3) console.log("from a task"); }`;
    const { dir, startInTerminal } = place({
      "job.ts": `${START}\nconsole.log("counted " + await sc.range(0, 4, 1, 4).mapAsync(${wait}).count());`,
    });
    const program = startInTerminal([...runtime, "job.ts"]);
    await program.says(/Stage 0 █{15}░{5} 3\/4 tasks, [\d.]+ tasks\/s, \d+ s left {2}count at job\.ts:\d/);
    writeFileSync(join(dir, "gate"), "");
    expect(await program.ended).toBe(0);
    expect(program.stdout).toContain("\x1b[Jfrom a task");
    expect(program.stdout).toEndWith("\x1b[Jcounted 4\r\n");
  });

  test.each(["local[2]", "local-cluster[1,2,512]"])(
    "what tasks print reaches the user and the log once, on %s",
    async (master) => {
      const print = `(n) => { console.log("out %d", n); if (n === 9) console.error("err", { n }); }`;
      const { run, serveHistory } = place({
        "job.ts": `${START} await sc.range(0, 20000, 1, 1).foreach(${print}); console.log("done");`,
      });
      const lines = Array.from({ length: 20_000 }, (_, n) => `out ${n}\n`).join("");
      expect(await run([...runtime, "job.ts", master])).toEqual({
        code: 0,
        stdout: `${lines}done\n`,
        stderr: "err { n: 9 }\n",
      });
      const url = await serveHistory();
      const [{ id }] = await getJson(url, "/apps");
      const { executors } = await getJson(url, `/apps/${id}/executors`);
      expect((await getJson(url, `/apps/${id}/executors/${executors[0].id}`)).log).toBe(lines.slice(-32_000));
    },
  );
});

describe("the command line", () => {
  const hibana = (words) => place().run([...RUNTIMES.Bun, CLI, ...words.split(" ")]);

  test("every command's help has examples, and they use only its own flags", async () => {
    const overview = (await hibana("--help")).stdout;
    const commands = Array.from(overview.matchAll(/^ {2}(?!hibana)(\w+) /gm), ([, name]) => name);
    expect(commands).toEqual(expect.arrayContaining(["run", "shell", "history", "cluster"]));
    expect(overview).toContain("Examples:\n  hibana run");
    const all = [...commands, "cluster up", "cluster down"];
    const outputs = await Promise.all(all.map((command) => hibana(`${command} --help`)));
    for (const [index, command] of all.entries()) {
      const [help, examples] = outputs[index].stdout.split("Examples:\n");
      expect(help).toMatch(new RegExp(`^Usage: hibana ${command}.*\\n\\n[A-Z][^\\x1b]+$`));
      expect(examples).toStartWith(`  hibana ${command}`);
      for (const flag of examples.match(/--[\w-]+/g) ?? []) expect(help).toContain(flag);
    }
  });

  test("hibana history refuses a folder that is not there", async () => {
    expect(await hibana("history --dir nowhere --port 0")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^There is no folder at .*nowhere/),
    });
  });

  test.each([
    ["run --mastr local job.ts", '"--master"'],
    ["history --prot=1", '"--port"'],
    ["cluster up --worker 2", '"--workers"'],
    ["shel", '"shell"'],
  ])("hibana %s suggests %s", async (words, right) => {
    expect(await hibana(words)).toMatchObject({ code: 2, stderr: expect.stringContaining(`Did you mean ${right}?`) });
  });
});
