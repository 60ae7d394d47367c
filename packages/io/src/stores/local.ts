import * as fs from "node:fs";
import type { FileEntry, FileReader, FileStore, FileWriter } from "@hibana/core";
import { errorCode, PermanentError } from "@hibana/task";
import { childOf, parentOf } from "../paths.ts";

const CHUNK_BYTES = 64 * 1024;

export const SHARED_FOLDER_ADVICE =
  "On a cluster, every executor must see the driver's folder at the same path: mount it on each host, or use an s3:// URL.";

function ignoring<Value>(codes: readonly string[], action: () => Value): Value | undefined {
  try {
    return action();
  } catch (error) {
    if (!codes.includes(errorCode(error) ?? "")) throw error;
    return undefined;
  }
}

function statOf(path: string): fs.Stats | undefined {
  return ignoring(["ENOENT", "ENOTDIR"], () => fs.statSync(path));
}

function identityOf(stats: fs.Stats): string {
  return `${stats.ino}/${Math.floor(stats.birthtimeMs)}`;
}

function stat(path: string): FileEntry | undefined {
  const stats = statOf(path);
  if (!stats) return undefined;
  const version = `${Math.floor(stats.mtimeMs)} ${identityOf(stats)}`;
  return { path, isFolder: stats.isDirectory(), size: stats.size, version };
}

/** This is also how an executor finds out that it does not see the driver's folder. A log may grow meanwhile. */
function verify(file: FileEntry): void {
  const stats = statOf(file.path);
  if (!stats) throw new PermanentError(`${file.path} was listed, but is not there to read. ${SHARED_FOLDER_ADVICE}`);
  if (!stats.isFile()) throw new PermanentError(`${file.path} is not a regular file. Copy its content into one.`);
  const [modified, identity] = file.version.split(" ");
  const untouched = stats.size === file.size && Math.floor(stats.mtimeMs) === Number(modified);
  if (untouched || (stats.size >= file.size && identityOf(stats) === identity)) return;
  throw new PermanentError(
    `${file.path} is not the file that was listed. If it has been replaced, create the dataset again. ${SHARED_FOLDER_ADVICE}`,
  );
}

function closeOnce(descriptor: number): () => void {
  let open = true;
  return () => {
    if (!open) return;
    open = false;
    fs.closeSync(descriptor);
  };
}

function open(file: FileEntry, start: number): FileReader {
  verify(file);
  const descriptor = fs.openSync(file.path, "r");
  let position = start;
  return {
    read() {
      // Stopping at the listed size gives every recomputation the same records.
      if (position >= file.size) return undefined;
      const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, file.size - position));
      const length = fs.readSync(descriptor, chunk, 0, chunk.length, position);
      if (length === 0) throw new PermanentError(`${file.path} was truncated while it was being read.`);
      position += length;
      return chunk.subarray(0, length);
    },
    close: closeOnce(descriptor),
  };
}

function create(path: string): FileWriter {
  fs.mkdirSync(parentOf(path), { recursive: true });
  const descriptor = fs.openSync(path, "w");
  const close = closeOnce(descriptor);
  return {
    write(bytes) {
      for (let written = 0; written < bytes.length; ) written += fs.writeSync(descriptor, bytes, written);
    },
    close,
    abort: close,
  };
}

export const localStore = {
  stat,
  list(folder) {
    const names = ignoring(["ENOENT"], () => fs.readdirSync(folder)) ?? [];
    // A broken link stays in the listing, so that reading it is an error rather than a silent gap.
    const broken = { isFolder: false, size: 0, version: "" };
    return names.map((name) => childOf(folder, name)).map((path) => stat(path) ?? { path, ...broken });
  },
  open,
  create,
  move(from, to) {
    fs.mkdirSync(parentOf(to), { recursive: true });
    fs.renameSync(from, to);
  },
  remove: (path) => fs.rmSync(path, { recursive: true, force: true }),
  prune: (folder) => ignoring(["ENOENT", "ENOTEMPTY", "EEXIST"], () => fs.rmdirSync(folder)),
} satisfies FileStore;
