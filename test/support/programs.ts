import { afterAll } from "bun:test";
import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { RUNTIMES } from "./runtimes.ts";

const ROOT = join(import.meta.dirname, "../..");
export const CLI = join(ROOT, "packages/hibana/src/cli/main.ts");
export { RUNTIMES };

export async function until(condition) {
  for (;;) {
    const value = await condition();
    if (value) return value;
    await sleep(20);
  }
}

/** Gives a test file folders to run programs in. Each is its own `HIBANA_HOME`, and by default can import "hibana". */
export function usePrograms(parent = join(ROOT, ".cache")) {
  mkdirSync(parent, { recursive: true });
  const root = mkdtempSync(join(parent, "programs-"));
  const started = [];
  afterAll(async () => {
    for (const { child } of started) child.kill("SIGKILL");
    await Promise.all(started.map(({ ended }) => ended));
    rmSync(root, { recursive: true });
  });

  return function place(files = {}) {
    const dir = mkdtempSync(join(root, "case-"));
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      writeFileSync(join(dir, name), text);
    }

    function start([command, ...args], variables = {}) {
      const env = { ...process.env, HIBANA_HOME: dir, NO_COLOR: "1", ...variables };
      const child = spawn(command, args, { cwd: dir, env });
      const program = {
        child,
        stdout: "",
        stderr: "",
        ended: new Promise((resolve) => child.on("close", resolve)),
        /** Waits for standard output to match. */
        says: (pattern) =>
          until(() => {
            const match = pattern.exec(program.stdout);
            if (!match && child.stdout.readableEnded) throw new Error(`It ended: ${program.stdout}${program.stderr}`);
            return match;
          }),
      };
      for (const name of ["stdout", "stderr"]) {
        child[name].setEncoding("utf8").on("data", (text) => {
          program[name] += text;
        });
      }
      started.push(program);
      return program;
    }

    async function run(argv, input = "", variables = {}) {
      const program = start(argv, variables);
      program.child.stdin.end(input);
      return { code: await program.ended, stdout: program.stdout, stderr: program.stderr };
    }

    /** Runs it under a pseudo-terminal, where both of its streams come out as `stdout`. */
    function startInTerminal(argv) {
      const words = argv.map((word) => `'${word}'`).join(" ");
      return start(["script", "-qec", `stty cols 120 rows 40; exec ${words}`, "/dev/null"], { TERM: "xterm" });
    }

    async function serveHistory(runtime = RUNTIMES.Bun) {
      const [url] = await start([...runtime, CLI, "history", "--port", "0"]).says(/http\S+(?=\n)/);
      return url;
    }
    return { dir, start, run, startInTerminal, serveHistory };
  };
}

export async function getJson(url, path) {
  const response = await fetch(`${url}/api/v1${path}`);
  if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
  return response.json();
}

/** Every page and asset that links lead to from `first`, by its path. */
export async function crawl(url, first) {
  const pages = new Map([[first, ""]]);
  for (const path of pages.keys()) {
    const response = await fetch(url + path);
    if (!response.ok) throw new Error(`${path}: ${response.status}`);
    pages.set(path, await response.text());
    if (!response.headers.get("content-type").startsWith("text/html")) continue;
    for (const [, href] of pages.get(path).matchAll(/(?:href|src)="([^"?]+)/g))
      if (!pages.has(href)) pages.set(href, "");
  }
  return pages;
}
