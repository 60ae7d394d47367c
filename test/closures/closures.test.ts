import { afterAll, describe, expect, test } from "bun:test";
import { join } from "node:path";
import { createContext } from "hibana";
import { allPassed } from "../../packages/closure/test/support/report.ts";
import { project, run } from "../../packages/closure/test/support/run.ts";
import { CLI } from "../support/programs.ts";
import { HAS_NODE, preloadFlag, RUNTIMES } from "../support/runtimes.ts";
import { cases } from "./cases.ts";

describe("under bun test", async () => {
  const sc = await createContext({ master: "local[2]" });
  afterAll(() => sc.stop());
  for (const [name, check] of Object.entries(cases)) test(name, () => check(sc));
});

const JOB = `
import { createContext } from "hibana";
console.log("job loaded");
const sc = await createContext({ master: "local[2]" });
export const scaledSum = (factor) => sc.range(0, 4, 1, 2).map((x) => x * factor).sum();
`;

const SERVER = `
import { once } from "node:events";
import { createServer } from "node:http";
import { scaledSum } from "./job.ts";
console.log("server loaded");
const server = createServer(async (request, response) => response.end(String(await scaledSum(Number(request.url.slice(1))))));
await once(server.listen(0, "127.0.0.1"), "listening");
const ask = async (n) => (await fetch(\`http://127.0.0.1:\${server.address().port}/\${n}\`)).text();
console.log((await Promise.all(Array.from({ length: 20 }, (_, n) => ask(n)))).join());
server.closeAllConnections();
server.close();
`;

describe.each(Object.entries(RUNTIMES))("on %s", (name, runtime) => {
  const flag = preloadFlag(name);
  const preload = name === "Deno" ? join(import.meta.dirname, "../../packages/exports/preload.js") : "hibana/preload";

  test("every case passes with no flag", async () => {
    // They use parameter properties, which Node.js refuses before it reaches the import of Hibana.
    const { stdout, code } = await run([
      ...runtime,
      ...(name === "Node.js" ? [CLI, "run"] : []),
      `${import.meta.dirname}/run-cases.ts`,
    ]);
    expect([stdout, code]).toEqual([allPassed(cases), 0]);
  });

  test("a server's concurrent requests keep their own captures, and no file runs twice", async () => {
    using app = project({ "server.ts": SERVER, "job.ts": JOB });
    const sums = Array.from({ length: 20 }, (_, n) => 6 * n);
    expect((await app.run([...runtime, "server.ts"])).stdout).toBe(`job loaded\nserver loaded\n${sums}\n`);
  });

  test("behind a dynamic import, the error names the flag that makes it work", async () => {
    const main = 'console.log("main loaded");\nconsole.log(await (await import("./job.ts")).scaledSum(2));';
    using app = project({ "main.ts": main, "job.ts": JOB });
    const plain = await app.run([...runtime, "main.ts"]);
    expect([plain.stdout, plain.code]).toEqual(["main loaded\njob loaded\n", 1]);
    expect(plain.stderr).toMatch(new RegExp(`factor.*${flag} ${RegExp.escape(preload)}`));
    const preloaded = await app.run([...runtime, flag, preload, "main.ts"]);
    expect([preloaded.stdout, preloaded.code]).toEqual(["main loaded\njob loaded\n12\n", 0]);
  });
});

test.skipIf(!HAS_NODE)("on Node.js, the command takes TypeScript as it is written for a bundler", async () => {
  using app = project({
    "rates.json": '{ "tax": 2 }',
    "model/index.ts": "interface Row { n: number }\nenum Size { Small, Large }\nexport { Row, Size };",
    "legacy.cjs": 'exports.tax = require("./rates.json").tax;',
    "main.ts": `import { createContext, HibanaContext } from "hibana";
      import { tax } from "./legacy.cjs";
      import { Row, Size } from "./model";
      import rates from "./rates.json";
      await using sc: HibanaContext = await createContext({ master: "local[1]" });
      console.log(await sc.parallelize<Row>([{ n: 4 }]).map(({ n }) => n * rates.tax * tax + Size.Large).first());`,
  });
  expect(await app.run([...RUNTIMES["Node.js"], CLI, "run", "main.ts"])).toMatchObject({ stdout: "17\n", stderr: "" });
});
