import { afterAll, beforeAll } from "bun:test";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { createContext } from "hibana";

/** Gives a test file one context, and a fresh folder for each call of `folder`. */
export function useFiles(options = {}) {
  const root = mkdtempSync(join(tmpdir(), "hibana-files-"));
  const state = {
    sc: undefined,
    folder(files = {}) {
      const dir = mkdtempSync(join(root, "case-"));
      for (const [name, content] of Object.entries(files)) {
        mkdirSync(dirname(join(dir, name)), { recursive: true });
        writeFileSync(join(dir, name), content);
      }
      return dir;
    },
    file: (name, content) => join(state.folder({ [name]: content }), name),
  };
  beforeAll(async () => {
    state.sc = await createContext({ master: "local[2]", ...options });
  });
  afterAll(async () => {
    await state.sc.stop();
    rmSync(root, { recursive: true });
  });
  return state;
}

/** Every file below a folder, with its text. */
export function tree(dir) {
  const files = readdirSync(dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map((entry) => join(entry.parentPath, entry.name)).sort();
  return Object.fromEntries(paths.map((path) => [relative(dir, path), readFileSync(path, "utf8")]));
}

/** The error that an action fails with. */
export async function failure(action) {
  const outcome = await Promise.allSettled([action]);
  if (outcome[0].status === "fulfilled") throw new Error("The action was expected to fail");
  return outcome[0].reason;
}

export async function messageOf(action) {
  return (await failure(action)).message;
}

export function roundTripOnDeno(folder) {
  const deno = join(import.meta.dirname, "../../node_modules/.bin/deno");
  const script = join(import.meta.dirname, "../fixtures/round-trip.ts");
  return execFileSync(deno, ["run", "-A", script, folder], { encoding: "utf8", env: process.env });
}
