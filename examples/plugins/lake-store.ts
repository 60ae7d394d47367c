// A file system. lake://sales/2024 is sales/2024 under a root folder, so jobs need not know where that is mounted.
import * as fs from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { FileEntry, FileStore } from "hibana/core";

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT" && error.code !== "ENOTDIR") throw error;
}

export function lakeStore({ root }: { readonly root: string }): FileStore {
  const local = (path: string): string => join(root, resolve("/", path.slice("lake://".length)));
  const makeParent = (path: string): Promise<unknown> => fs.mkdir(dirname(local(path)), { recursive: true });
  const stat = async (path: string): Promise<FileEntry | undefined> => {
    const stats = await fs.stat(local(path)).catch(unlessMissing);
    if (!stats) return undefined;
    // Whole milliseconds, which are all that Deno gives.
    return {
      path,
      isFolder: stats.isDirectory(),
      size: stats.size,
      version: `${stats.ino} ${Math.floor(stats.mtimeMs)}`,
    };
  };
  return {
    stat,
    async list(folder) {
      const names = (await fs.readdir(local(folder)).catch(unlessMissing)) ?? [];
      return (await Promise.all(names.map((name) => stat(`${folder}/${name}`)))).filter((entry) => entry !== undefined);
    },
    async open({ path, version }, start) {
      if ((await stat(path))?.version !== version) throw new Error(`${path} has changed since it was listed.`);
      const file = await fs.open(local(path));
      let position = start;
      return {
        async read() {
          const { buffer, bytesRead } = await file.read(new Uint8Array(65_536), 0, 65_536, position);
          position += bytesRead;
          return bytesRead > 0 ? buffer.subarray(0, bytesRead) : undefined;
        },
        close: () => void file.close(),
      };
    },
    async create(path) {
      await makeParent(path);
      const file = await fs.open(local(path), "a");
      await file.truncate();
      return { write: (bytes) => file.appendFile(bytes), close: () => file.close(), abort: () => file.close() };
    },
    async move(from, to) {
      await makeParent(to);
      await fs.rename(local(from), local(to));
    },
    remove: (path) => fs.rm(local(path), { recursive: true, force: true }),
  };
}
