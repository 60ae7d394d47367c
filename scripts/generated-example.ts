import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { columnOf, rows } from "@hibana/records";
import { batchFolder } from "@hibana/task/operators/fold-loop";
import { fused } from "@hibana/task/operators/fused";

// Runs a small pipeline, and prints the code that is generated for it. With --write, it renews the committed example.

const ROOT = join(import.meta.dir, "..");
const EXAMPLE = "docs/generated-example.js";
const INTRODUCTION = `// biome-ignore-all lint: generated code
// What a task compiles, formatted, for these two jobs over cached records such as { id: 1, text: "a b" }:
//
//   posts.filter((post) => post.id > 0).flatMap((post) => post.text.split(" ")).keyBy((word) => word.length)
//   posts.aggregate(0, (sum, post) => sum + post.id, (a, b) => a + b)
//
// \`bun scripts/generated-example.ts --write\` writes this file.`;

const sections = [INTRODUCTION];
const compile = Function;
// Not an arrow, since it is called with `new`.
globalThis.Function = function recording(body: string) {
  const [, source, url, name] = /^"use strict"; return (.*)\n(\/\/# sourceURL=.*\/(.*)-\d+\.js)$/s.exec(
    body,
  ) as string[];
  sections.push(`export const ${name.replace(/-(.)/g, (_, letter) => letter.toUpperCase())} = ${source};\n${url}`);
  return compile(body);
} as FunctionConstructor;

type Post = { id: number; text: string };
const posts = rows(columnOf(Array.from({ length: 16 }, (_, id): Post => ({ id, text: "a b" }))));
const steps = [
  { kind: "filter", callback: (post: unknown) => (post as Post).id > 0 },
  { kind: "flatMap", callback: (post: unknown) => (post as Post).text.split(" ") },
  { kind: "keyBy", callback: (word: unknown) => (word as string).length },
] as const;
Array.from(fused([posts], steps, {}));
batchFolder((sum, post) => (sum as number) + (post as Post).id)(0, posts, 0);

const format = [join(ROOT, "node_modules/.bin/biome"), "format", `--stdin-file-path=${EXAMPLE}`];
const formatted = Bun.spawnSync(format, { cwd: ROOT, stdin: Buffer.from(sections.join("\n\n")), stderr: "inherit" });
if (!formatted.success) process.exit(1);
if (process.argv.includes("--write")) writeFileSync(join(ROOT, EXAMPLE), formatted.stdout);
else process.stdout.write(formatted.stdout);
