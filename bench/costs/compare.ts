// Times each job of cases.ts at its size and at ten times that, each in a process of its own.
// Usage: bun bench/costs/compare.ts [--deno] [CASE...]
import { execFileSync } from "node:child_process";
import { parseArgs } from "node:util";
import { here, printHeader, printRow } from "../peers.ts";
import { cases } from "./cases.ts";

const { values: options, positionals } = parseArgs({ allowPositionals: true, options: { deno: { type: "boolean" } } });
const [runtime, ...flags] = options.deno ? ["deno", "run", "-A"] : [process.execPath];

function cells(name: string, scale: number): Array<string | number> {
  const output = execFileSync(runtime, [...flags, here("costs/cases.ts"), name, String(scale)], { encoding: "utf8" });
  const { seconds, megabytes } = JSON.parse(output) as { seconds: number; megabytes: number };
  return [cases[name].size(scale), seconds.toFixed(2), megabytes];
}

printHeader(["Case", "Size", "Seconds", "Peak (MB)", "Ten times the size", "Seconds", "Peak (MB)"]);
for (const name of positionals.length > 0 ? positionals : Object.keys(cases)) {
  printRow([name, ...cells(name, 1), ...cells(name, 10)]);
}
