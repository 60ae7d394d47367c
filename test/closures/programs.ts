import { expect } from "bun:test";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { project, ROOT } from "../../packages/closure/test/support/run.ts";
import { RUNTIMES } from "../support/runtimes.ts";

// Each program prints what tasks gave, and the driver's own answer is the one to match.

const PRELUDE = `
import { createContext, executorLocal } from "hibana";
import assert from "node:assert/strict";
const like = async (f, input) => assert.deepEqual(await sc.parallelize([input, input], 2).map(f).collect(), [f(input), f(input)]);
const refusal = (action) => action.then(() => "no error", (error) => error._tag + ": " + error.message);
`;

const LOUD = {
  "node_modules/loud/package.json": '{ "name": "loud", "type": "module", "main": "index.js" }',
  "node_modules/loud/index.js": `
    import { appendFileSync, readFileSync } from "node:fs";
    let rate = 1, table = "none", sent = 0;
    const note = (text) => appendFileSync(process.env.LOG, text + ";");
    export const options = { unit: "m" };
    export function setRate(value) { rate = value; }
    export function setUnit(unit) { options.unit = unit; note("unit"); }
    export function send(text) { sent++; note(text); }
    export function loadTable(path) { table = readFileSync(path, "utf8"); note("table"); }
    export const read = () => [rate, options.unit, table];`,
  "node_modules/loud/start.js": 'import { send } from "./index.js";\nsend("start");',
  "table.txt": "rows",
  log: "",
};

export const PROGRAM_RUNNERS = Object.entries(RUNTIMES).map(([name, runtime]) => [name, programsOn(runtime)]);

function programsOn(runtime) {
  return async (main, files = {}, variables = {}) => {
    using app = project({ ...LOUD, ...files, "main.ts": PRELUDE + main });
    for (const name of ["dayjs", "luxon", "decimal.js", "big.js", "bignumber.js", "zod"]) {
      symlinkSync(join(ROOT, "node_modules", name), join(app.dir, "node_modules", name));
    }
    const env = { ...process.env, NO_COLOR: "1", LOG: join(app.dir, "log"), ...variables };
    const { stdout, stderr, code } = await app.run([...runtime, "main.ts"], { env });
    expect([stderr, code]).toEqual(["", 0]);
    return { stdout, log: readFileSync(env.LOG, "utf8") };
  };
}
