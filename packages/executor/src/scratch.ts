import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { lstat, readdir, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { FileError } from "@hibana/core";
import { isRunning, processIdScope } from "@hibana/runtime";
import * as Effect from "effect/Effect";
import * as Hash from "effect/Hash";
import type * as Scope from "effect/Scope";

const SHARED_MEMORY = "/dev/shm";
const REMOVE = { recursive: true, force: true, maxRetries: 3 } as const;

const live = new Set<string>();

function removeLive(): void {
  for (const folder of live) rmSync(folder, REMOVE);
}

/** Removes this user's scratch folders whose process has died. */
async function sweep(parent: string, start: string): Promise<void> {
  for (const name of await readdir(parent)) {
    const [, pid] = (name.startsWith(start) && /^(\d+)-\w{6}$/.exec(name.slice(start.length))) || [];
    if (!pid || isRunning(Number(pid))) continue;
    const folder = join(parent, name);
    const found = await lstat(folder).catch(() => undefined);
    if (found?.isDirectory() && found.uid === (process.getuid?.() ?? found.uid)) await rm(folder, REMOVE);
  }
}

/** A private folder that goes when the scope closes or the process exits, or else when a later run finds it. */
export function scratchFolder(parent: string): Effect.Effect<string, FileError, Scope.Scope> {
  const create = Effect.try({
    try: () => {
      const start = `hibana-${(Hash.string(processIdScope()) >>> 0).toString(36)}-`;
      mkdirSync(parent, { recursive: true });
      const folder = mkdtempSync(resolve(parent, `${start}${process.pid}-`));
      if (live.size === 0) process.on("exit", removeLive);
      live.add(folder);
      // What cannot be swept now is tried again by the next run.
      sweep(parent, start).catch(() => {});
      return folder;
    },
    catch: (cause) =>
      new FileError({
        path: parent,
        message: `Cannot make a scratch folder in ${parent} (${(cause as Error).message}). Set "local.dir" to a folder that you can write to.`,
        cause,
      }),
  });
  return Effect.acquireRelease(create, (folder) =>
    Effect.map(removeFolder(folder), () => {
      live.delete(folder);
      if (live.size === 0) process.off("exit", removeLive);
    }),
  );
}

/** A scratch folder in shared memory, or `fallback` on a machine that offers none. */
export function sharedMemoryFolder(fallback: string): Effect.Effect<string, never, Scope.Scope> {
  if (!existsSync(SHARED_MEMORY)) return Effect.succeed(fallback);
  return Effect.orElseSucceed(scratchFolder(SHARED_MEMORY), () => fallback);
}

export function removeFolder(folder: string): Effect.Effect<void> {
  return Effect.promise(() => rm(folder, REMOVE));
}
