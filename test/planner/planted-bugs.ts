// Plants each bug in a copy of the sources, and checks that the property finds it: bun test/planner/planted-bugs.ts [NAME...]
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const ROOT = join(import.meta.dirname, "../..");
const CASES = 5000;
const PLANNER = "core/src/planner";

/** The file, a piece of its code, and what takes its place. */
const BUGS = {
  "a spread carries no field": [`${PLANNER}/callbacks/terms.ts`, "trace(spread, new Map([[name, inner]]), reach);", ""],
  "rows that would throw are skipped": [`${PLANNER}/wants.ts`, "or(own.hazards, ", "or("],
  "rows are skipped before an effect": [
    `${PLANNER}/flows.ts`,
    "if (!callback.isPure || callback.mutates) return flow;",
    "if (!callback.isPure) return { ...flow, rows: ANY_ROW };\nif (callback.mutates) return flow;",
  ],
  "a cache keeps only the first action's fields": [`${PLANNER}/plan.ts`, "if (dataset.level)", "if (false)"],
  "a shuffle is reused without the fields": [`${PLANNER}/plan.ts`, "known && covers(known.use, written)", "known"],
  "an impure stage runs again": [`${PLANNER}/plan.ts`, "flowOfDataset(own).isPure", "true"],
  "a reducer's own reads are left out": [`${PLANNER}/flows.ts`, "covers(running, part)", "true"],
  "a second reader's rows are skipped": [`${PLANNER}/wants.ts`, "or(a.rows, b.rows)", "a.rows"],
  "null fails every comparison, as in SQL": ["task/src/plan/filter.ts", "mayBeNull && passes(null)", "false"],
  "strings are ordered by their bytes": ["task/src/plan/filter.ts", "!/[\\ud800-\\uffff]/.test(constant)", "true"],
  "a filter's kept rows are not taken": ["task/src/columns/steps.ts", "kept[count++] = row;", "kept[count] = count++;"],
  "a row group with a match is skipped": ["io/src/parquet/scout.ts", "isEmpty &&= filter", "isEmpty ||= filter"],
  "top passes over winners": ["task/src/sinks/leaders.ts", 'ascending ? "$0 > $1" : "$0 < $1"', '"$0 > $1"'],
  "the wrong one of two is picked": ["task/src/columns/contest.ts", 'part.from[0] === "0"', 'part.from[0] === "1"'],
  "a scanner drops the wrong rows": ["io/src/scan/sieve.ts", "Number(could(value))", "Number(!could(value))"],
};

const chosen = Object.entries(BUGS).filter(([name]) => process.argv.length === 2 || process.argv.includes(name));
const copy = mkdtempSync(join(tmpdir(), "hibana-bugs-"));
try {
  for (const name of ["packages", "test/planner", "package.json", "tsconfig.json"])
    cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  for (const [name, [file, right, wrong]] of chosen) {
    const path = join(copy, "packages", file);
    const source = readFileSync(path, "utf8");
    if (source.split(right).length !== 2) throw new Error(`${file} must hold "${right}" exactly once`);
    writeFileSync(path, source.replace(right, wrong));
    const { stdout } = spawnSync(process.execPath, ["test/planner/run.ts", String(CASES)], {
      cwd: copy,
      encoding: "utf8",
    });
    writeFileSync(path, source);
    const found = /^Seed \d+, case \d+/.exec(stdout)?.[0];
    console.log(`${name}: ${found ? `found at ${found.toLowerCase()}` : "NOT FOUND"}`);
    if (!found) process.exitCode = 1;
  }
} finally {
  rmSync(copy, { recursive: true });
}
