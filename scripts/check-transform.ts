// Runs the test suites of two npm libraries with and without the closure transform, and compares every test's outcome.
// It also compiles the shipped form of each of their functions. Usage: bun scripts/check-transform.ts
import { execFileSync, spawnSync } from "node:child_process";
import { globSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { UnshippableError } from "@hibana/closure";
import { compile } from "@hibana/closure/code";
import { parseFile } from "@hibana/closure/transform/captures";
import { portableFromFile } from "@hibana/closure/transform/portable";

interface Library {
  readonly name: string;
  readonly sources: string;
  readonly tests: string;
}

const LIBRARIES: readonly Library[] = [
  { name: "zod@4.6.7", sources: "src/**/*.ts", tests: "./src" },
  { name: "fast-json-stringify@8.0.5", sources: "{index.js,lib/*.js,test/*.js}", tests: "./test" },
];
const PRELOAD = join(import.meta.dirname, "../packages/closure/src/preload.ts");

/** Unpacks it outside node_modules, so that it counts as the user's code. */
function unpack(library: Library, scratch: string): string {
  const cwd = mkdtempSync(join(scratch, "library-"));
  const archive = execFileSync("npm", ["pack", "--silent", library.name], { cwd, encoding: "utf8" }).trim();
  execFileSync("tar", ["xzf", archive, "--strip-components=1"], { cwd });
  const manifest = JSON.parse(readFileSync(join(cwd, "package.json"), "utf8"));
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ ...manifest, devDependencies: {} }));
  execFileSync("npm", ["install", "--silent", "--ignore-scripts", "--no-audit"], { cwd });
  return cwd;
}

/** One line for each test: its outcome, file and name. */
function outcomes(library: Library, cwd: string, flags: readonly string[]): string[] {
  const report = join(cwd, "report.xml");
  rmSync(report, { force: true });
  const options = [
    "--conditions=@zod/source",
    "--isolate",
    "--timeout=60000",
    "--reporter=junit",
    `--reporter-outfile=${report}`,
  ];
  spawnSync(process.execPath, ["test", ...flags, ...options, library.tests], { cwd, stdio: "ignore" });
  const cases = readFileSync(report, "utf8").matchAll(
    /<testcase name="([^"]*)".*? file="([^"]*)".*>\s*(?:<(failure|skipped))?/g,
  );
  return [...cases].map(([, name, file, outcome]) => `${outcome ?? "passed"} ${file}: ${name}`).sort();
}

function compileEveryFunction(library: Library, cwd: string): { compiled: number; refused: number } {
  const counts = { compiled: 0, refused: 0 };
  for (const name of globSync(library.sources, { cwd })) {
    const file = { path: join(cwd, name), source: readFileSync(join(cwd, name), "utf8") };
    const parsed = parseFile(file.path, file.source);
    if (parsed === undefined) throw new Error(`${name} could not be parsed`);
    for (const unit of parsed.units.keys()) {
      try {
        compile(portableFromFile(file, unit).json);
        counts.compiled++;
      } catch (error) {
        if (!(error instanceof UnshippableError)) throw new Error(`Function ${unit} of ${name}`, { cause: error });
        counts.refused++;
      }
    }
  }
  return counts;
}

function check(library: Library, scratch: string): boolean {
  const cwd = unpack(library, scratch);
  const plain = outcomes(library, cwd, []);
  const transformed = outcomes(library, cwd, ["--preload", PRELOAD]);
  const passed = (lines: readonly string[]): number => lines.filter((line) => line.startsWith("passed")).length;
  const differences = new Set(plain).symmetricDifference(new Set(transformed));
  const { compiled, refused } = compileEveryFunction(library, cwd);
  console.log(`${library.name}: ${passed(plain)} of ${plain.length} tests pass without the transform`);
  console.log(
    `  ${passed(transformed)} of ${transformed.length} pass with it, and ${differences.size} outcomes differ`,
  );
  console.log(`  ${compiled} functions and classes compile in their shipped form, and ${refused} are refused`);
  for (const line of differences) console.log(`  ${plain.includes(line) ? "without" : "with"}: ${line}`);
  return passed(plain) > 0 && differences.size === 0;
}

const scratch = mkdtempSync(join(tmpdir(), "hibana-transform-"));
try {
  if (LIBRARIES.map((library) => check(library, scratch)).includes(false)) process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true });
}
