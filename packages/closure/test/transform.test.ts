import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { runInNewContext, runInThisContext } from "node:vm";
import { instrument } from "../src/transform/instrument.ts";
import { BUN, DENO, PRELOAD, project } from "./support/run.ts";

// Each is the body of a function, chosen because a careless prologue or rewrite would change its result.
const PROGRAMS = {
  "directives stay first": 'function f() { "use strict"\n return this } return f() === undefined',
  "sloppy functions stay sloppy": "function f(a) { arguments[0] = 2; return a } return f(1)",
  "names and lengths":
    "const f = (a, b = 1) => a; class A { static g = () => 1 } return [f.name, f.length, A.name, A.g.name]",
  "classes gain no members": "class A { m() {} } return [Reflect.ownKeys(A).sort(), Reflect.ownKeys(A.prototype)]",
  "arrow bodies":
    "const f = (x) => (y) => ({ x, y }), g = (x) => x ? 1 : 2, h = (x) => x = 3; return [f(1)(2), g(0), h(0)]",
  "variables before their declaration":
    "const f = (go) => go && later; const early = f(false); const later = 1; return [early, f(true)]",
  "lines without semicolons":
    "let a = [], f = function () { a.push(this.n) }\nlet b = 1\nf.bind({ n: 2 })()\nreturn [a, b]",
  "other methods named bind":
    "const o = { bind(x) { return [this === o, x] } }; return [o.bind(1), o?.bind(2), o.no?.x.bind(3)]",
  "bound constructors":
    "function P(x) { this.x = x } const B = P.bind(null, 1); return [new B() instanceof P, B.name, B.length]",
  "getters in scope are not read": "let n = 0; with ({ get v() { return ++n } }) { const f = () => v; f() } return n",
  "labels and keys are not variables": "const f = () => { a: for (;;) break a; return { b: 1 }.b }; return f()",
  "derived constructors":
    "class A {} class B extends A { constructor() { const f = () => this; super(); this.ok = f() === this } } return new B().ok",
  "a local named globalThis":
    "var globalThis = undefined; return (function () { return this.n }).bind({ n: globalThis ?? 1 })()",
};

test.each(Object.entries(PROGRAMS))("%s", (_, body) => {
  const source = `JSON.stringify((function () { ${body} })())`;
  const instrumented = instrument("program.cjs", source);
  const expected = runInThisContext(source);
  expect(instrumented).not.toBe(source);
  expect(instrumented.split("\n").length).toBe(source.split("\n").length);
  expect(runInThisContext(instrumented)).toBe(expected);
  // As when a program sends a function's text to a browser or a worker.
  expect(runInNewContext(instrumented)).toBe(expected);
});

test("a file with a syntax error is left for the runtime to report", () => {
  expect(instrument("broken.ts", "const = () => 1")).toBe("const = () => 1");
});

test.each([
  ["Bun", [BUN]],
  ["Deno", [DENO, "run", "-A"]],
])("modules mean the same on %s", async (_, runtime) => {
  using app = project({
    "main.ts": `\ufeff"use client"\r
      import { Only } from "./types.ts";\r
      import data from "./data.json" with { type: "json" };\r
      import { named, a } from "./cycle.mjs";\r
      namespace Space { export const n = 1; export const f = () => n + 1; }\r
      const logged = (method: unknown, _context: unknown) => method as undefined;\r
      class Service { @logged run(only?: Only) { return "火花😀" } }\r
      const text = (\r
        \`a\r
        \${data.k} // kept\`\r
      );\r
      function* values() { yield (\r
        1); return (\r
        2) }\r
      console.log(JSON.stringify([Space.f(), new Service().run(), text, [...values()], named.name, a, /[/*]/.test("*")]));\r
      console.log(/main\\.ts:(\\d+)/.exec(new Error().stack)[1]); // the last line has no break`,
    "types.ts": 'console.log("loaded"); export type Only = 1;',
    "data.json": '{ "k": 1 }',
    "cycle.mjs": 'export { default as named, a } from "./other.mjs"; export function hoisted() { return 1; }',
    "other.mjs": 'import { hoisted } from "./cycle.mjs"; export const a = hoisted(); export default () => {}',
  });
  const plain = await app.run([...runtime, "main.ts"]);
  const instrumented = await app.run([...runtime, "--preload", PRELOAD, "main.ts"]);
  expect([plain.stderr, instrumented.stderr]).toEqual(["", ""]);
  expect(plain.stdout).toEndWith("\n16\n");
  expect(instrumented.stdout).toBe(plain.stdout);
});

test("on Bun, a script can still be imported as text, and with a query", async () => {
  using app = project({
    "main.ts": `import text from "./script.js" with { type: "text" };
      import { open, ship } from "@hibana/closure";
      const { add } = await import("./fresh.ts?version=2");
      console.log(text, open(ship(add).shipment).value(1));`,
    "script.js": "const f = () => 1;",
    "fresh.ts": "const step = [2]; export const add = (x) => x + step[0];",
  });
  expect((await app.run([BUN, "--preload", PRELOAD, "main.ts"])).stdout).toBe("const f = () => 1; 3\n");
});

test("`bun --watch` still notices a change to an instrumented file", async () => {
  using app = project({ "main.ts": 'import "./part.ts";', "part.ts": 'console.log("old")' });
  await using child = Bun.spawn([BUN, "--watch", "--preload", PRELOAD, "main.ts"], { cwd: app.dir });
  const output = child.stdout.pipeThrough(new TextDecoderStream()).getReader();
  expect((await output.read()).value).toContain("old");
  // The watch may begin a moment after the file has run.
  const editing = setInterval(() => writeFileSync(join(app.dir, "part.ts"), 'console.log("new")'), 100);
  let text = "";
  while (!text.includes("new") && child.exitCode === null) text += (await output.read()).value;
  clearInterval(editing);
  expect(text).toContain("new");
});
