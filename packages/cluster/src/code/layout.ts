import { statSync } from "node:fs";
import { mkdir, symlink, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

// Code is copied rather than bundled, into a mirror of the paths that it had. It then resolves its imports, finds its
// data files and shares its state just as it did on the driver.

export interface CodeFile {
  /** Absolute, on the machine that it came from. */
  readonly path: string;
  readonly bytes: Uint8Array;
  readonly executable: boolean;
}

/** A symbolic link and its target, as package managers make them. */
export type CodeLink = readonly [path: string, target: string];

export interface CodeListing {
  /** Equal on another machine only if that sees the very same file. */
  readonly stamp: string | undefined;
  /** Package folders, and single files of the user's. */
  readonly parts: readonly string[];
  readonly links: readonly CodeLink[];
}

const HIBANA_ROOT = fileURLToPath(new URL("../../../../", import.meta.url));

/** In whole milliseconds, which are all that Deno gives. */
export function stampOf(path: string): string | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats && `${stats.ino} ${stats.size} ${Math.floor(stats.ctimeMs)}`;
}

/** Always inside the mirror, whatever the path. */
export function inMirror(mirror: string, path: string): string {
  return join(mirror, resolve("/", path));
}

async function link(path: string, target: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await symlink(target, path).catch((error) => {
    if (error.code !== "EEXIST") throw error;
  });
}

export async function writeFiles(mirror: string, files: readonly CodeFile[]): Promise<void> {
  for (const { path, bytes, executable } of files) {
    const target = inMirror(mirror, path);
    await mkdir(dirname(target), { recursive: true });
    await writeFile(target, bytes, { mode: executable ? 0o700 : 0o600 });
  }
}

/** Hibana itself never travels: mirrored code gets this machine's. */
export async function writeLinks(mirror: string, links: readonly CodeLink[]): Promise<void> {
  await link(join(mirror, "node_modules", "hibana"), HIBANA_ROOT);
  for (const [path, target] of links) await link(inMirror(mirror, path), inMirror(mirror, target));
}
