import { describe, expect, test } from "bun:test";
import { CLI, RUNTIMES, usePrograms } from "../support/programs.ts";

const place = usePrograms();

/** Each input, with what it prints. */
const SESSION = [
  ["const factor: number = 3"],
  ["function scale(x: number) {\n  return x * factor + later\n}"],
  ["let later = 1"],
  ["const scaled = sc\n  // a pasted chain\n  .range(0, 3)\n  .map(scale)"],
  ["scaled.collect()", "[ 1, 4, 7 ]"],
  ["later = 100", "100"],
  ["[await scaled.first(), await sc.range(1).map(scale).first()]", "[ 1, 100 ]"],
  ["class Point { constructor(public x: number) {} }"],
  ["(await sc.range(1).map((x) => new Point(x)).first()) instanceof Point", "true"],
  ['import { basename } from "node:path"; import * as v from "valibot"; import shout from "./shout.ts"'],
  ['sc.parallelize(["a/b"], 1).map((p) => [shout(basename(p)), v.is(v.string(), p)]).first()', "[ 'b!', true ]"],
  ["const Name = v.pipe(v.string(), v.trim())"],
  ["const Person = v.object({ name: Name })"],
  ['sc.parallelize([{ name: " a " }]).map((row) => v.parse(Person, row).name).first()', "'a'"],
  ["sc.range(0, 2, 1, 2).map(() => TaskContext.get().partitionId).collect()", "[ 0, 1 ]"],
  ['const { sep: [process] } = await import("node:path"), factor = 5'],
  ["sc.range(1).map(() => process + factor).first()", "'/5'"],
  ["{ text: `two\nlines` }", "{ text: 'two\\nlines' }"],
  ["1 +\n2", "3"],
  ['if (!factor) console.log("no")\nelse console.log("yes")', "yes"],
  ["interface Empty {}; enum Side { Left, Right }; Side.Right", "1"],
];

test("hibana shell sends closures over earlier lines to a cluster", async () => {
  const shell = [...RUNTIMES.Bun, CLI, "shell", "--master", "local-cluster[1,1,512]"];
  const input = "const driver = process.pid\nsc.range(1).map(() => driver > 0 && process.pid !== driver).first()";
  expect(await place().run(shell, input)).toEqual({ code: 0, stdout: "true\n", stderr: "" });
});

describe.each(Object.keys(RUNTIMES))("hibana shell on %s", (name) => {
  const shell = [...RUNTIMES[name], CLI, "shell", "--master", "local[2]", "--conf", "ui.port=0"];

  test("closures capture what earlier lines declared", async () => {
    const { run } = place({ "shout.ts": 'const mark = "!"; export default (text: string) => text + mark;' });
    const stdout = SESSION.flatMap(([, printed]) => (printed ? `${printed}\n` : [])).join("");
    expect(await run(shell, SESSION.map(([input]) => input).join("\n"))).toEqual({ code: 0, stdout, stderr: "" });
  });

  test("an error is reported, loses no variable, and sets the exit code of piped input", async () => {
    const inputs = [
      "const kept = 1",
      "const kept = missing",
      "1 +* 2",
      "let total = 0",
      "sc.range(3).foreach((x) => { total += x })",
      'sc.range(1).map(() => { throw new Error("boom") }).count()',
      "sc.mapp((x) => x)",
      "kept",
    ];
    const { code, stdout, stderr } = await place().run(shell, inputs.join("\n"));
    expect([code, stdout]).toEqual([1, "1\n"]);
    expect(stderr.match(/^\w+Error/gm)).toEqual([
      "ReferenceError",
      "SyntaxError",
      "CaptureError",
      "TaskFailedError",
      "TypeError",
    ]);
    expect(stderr).toContain("sc.mapp is not a function");
    expect(stderr).not.toContain("__hibana");
    expect(stderr).toContain(`at shell-5.ts:1  ${inputs[5]}`);
  });

  test("in a terminal, Tab completes, Ctrl-C cancels a job, and Ctrl-D leaves", async () => {
    const program = place().startInTerminal(shell);
    const type = (text) => program.child.stdin.write(text);
    await program.says(/The web UI is at http.*hibana> /s);
    type("sc.paralleli");
    await program.says(/sc\.paralleli/);
    type("\t");
    await program.says(/sc\.parallelize/);
    type("([1]).mapAsync((_, signal) => new Promise((go) => signal.addEventListener('abort', go))).count()\r");
    await program.says(/Stage 0 /);
    type("\x03");
    await program.says(/JobCancelledError.*hibana> /s);
    type("sc.range(4000 + 321).count()\r");
    await program.says(/4321.*hibana> /s);
    type("\x04");
    expect(await program.ended).toBe(0);
  });
});
