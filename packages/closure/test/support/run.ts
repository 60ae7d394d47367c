import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";

export const ROOT = resolve(import.meta.dirname, "../../../..");
export const BUN = process.execPath;
export const DENO = join(ROOT, "node_modules/.bin/deno");
export const PRELOAD = join(ROOT, "packages/closure/src/preload.ts");

export async function run(command, options = {}) {
  const env = { ...process.env, NO_COLOR: "1", NODE_ENV: undefined };
  const child = Bun.spawn(command, { stdout: "pipe", stderr: "pipe", env, ...options });
  const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  return { stdout, stderr, code, pid: child.pid };
}

/** A user's project, with Hibana linked into it. */
export function project(files) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "hibana-closure-")));
  const manifest = JSON.stringify({ type: "module", dependencies: { hibana: "*", "@hibana/closure": "*" } });
  for (const [name, text] of Object.entries({ "package.json": manifest, ...files })) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), text);
  }
  mkdirSync(join(dir, "node_modules/@hibana"), { recursive: true });
  symlinkSync(ROOT, join(dir, "node_modules/hibana"));
  symlinkSync(join(ROOT, "packages/closure"), join(dir, "node_modules/@hibana/closure"));
  return {
    dir,
    run: (command, options = {}) => run(command, { cwd: dir, ...options }),
    [Symbol.dispose]: () => rmSync(dir, { recursive: true }),
  };
}
