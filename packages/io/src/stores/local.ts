import * as fs from "node:fs";
import { hostname } from "node:os";
import type { FileEntry, FileReader, FileStore, FileWriter } from "@hibana/core";
import { orElse } from "@hibana/runtime";
import { errorCode, PermanentError } from "@hibana/task";
import { childOf, parentOf } from "../paths.ts";

const CHUNK_BYTES = 64 * 1024;
const SAMPLE_BYTES = 4096;
const MOST_SAMPLES = 64;
const HOST = encodeURIComponent(hostname());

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

function stat(path: string): FileEntry | undefined {
  const own = ignoring(["ENOTDIR"], () => fs.lstatSync(path, { throwIfNoEntry: false }));
  const isLink = own?.isSymbolicLink() ?? false;
  const stats = isLink ? ignoring(["ENOENT", "ENOTDIR"], () => fs.statSync(path)) : own;
  if (!stats) return undefined;
  // Whole milliseconds, which are all that Deno gives.
  const modified = Math.floor(stats.mtimeMs);
  return {
    path,
    isFolder: stats.isDirectory(),
    size: stats.size,
    version: `${modified} ${stats.ino} ${HOST}`,
    modified,
    isLink,
  };
}

/** A checksum of a file's first `size` bytes: all of them if they fit in `budget`, or else blocks spread over them. */
function fingerprint(descriptor: number, size: number, budget: number): number {
  const length = Math.min(size, size <= budget ? CHUNK_BYTES : SAMPLE_BYTES);
  const blocks =
    size <= budget
      ? Math.ceil(size / CHUNK_BYTES)
      : Math.min(MOST_SAMPLES, Math.max(2, Math.floor(budget / SAMPLE_BYTES)));
  const block = Buffer.allocUnsafe(length);
  const { crc32 } = process.getBuiltinModule("node:zlib");
  let sum = 0;
  for (let index = 0; index < blocks; index++) {
    const position = Math.floor(((size - length) * index) / Math.max(1, blocks - 1));
    sum = crc32(block.subarray(0, fs.readSync(descriptor, block, 0, length, position)), sum);
  }
  return sum;
}

function pin(file: FileEntry, budget: number): FileEntry {
  // Opening a pipe would wait for its writer. A file that cannot be read gets its error from the task.
  if (file.size === 0) return { ...file, version: `${file.version} 0 0` };
  const descriptor = orElse(() => fs.openSync(file.path, "r"), undefined);
  if (descriptor === undefined) return file;
  try {
    return { ...file, version: `${file.version} ${budget} ${fingerprint(descriptor, file.size, budget)}` };
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Another host may see the same file under another number. */
function isAsListed(file: FileEntry, stats: fs.Stats): boolean {
  const [modified, inode, host] = file.version.split(" ");
  const isSameFile = host !== HOST || String(stats.ino) === inode;
  return isSameFile && stats.size === file.size && Math.floor(stats.mtimeMs) === Number(modified);
}

/** A log may grow after it is listed, but one that was written again in place also keeps its number. */
function hasOnlyGrown(file: FileEntry, stats: fs.Stats, descriptor: number): boolean {
  const [, inode, , budget, sum] = file.version.split(" ");
  if (budget === undefined || String(stats.ino) !== inode || stats.size < file.size) return false;
  if (stats.size === file.size && file.size > Number(budget)) return false;
  return fingerprint(descriptor, file.size, Number(budget)) === Number(sum);
}

/** This is also how an executor finds out that it does not see the driver's folder. */
function openListed(file: FileEntry): number {
  const found = ignoring(["ENOENT", "ENOTDIR"], () => fs.statSync(file.path));
  if (!found) throw new PermanentError(`${file.path} was listed, but is not there to read. ${SHARED_FOLDER_ADVICE}`);
  if (!found.isFile()) throw new PermanentError(`${file.path} is not a regular file. Copy its content into one.`);
  return fs.openSync(file.path, "r");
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
  const descriptor = openListed(file);
  const close = closeOnce(descriptor);
  let checked: fs.Stats | undefined;
  function verify(): void {
    const stats = fs.fstatSync(descriptor);
    if (stats.size === checked?.size && stats.mtimeMs === checked.mtimeMs) return;
    // A file that keeps growing is compared only once.
    const hasGrownAgain = checked !== undefined && checked.size > file.size && stats.size > checked.size;
    checked = stats;
    if (hasGrownAgain || isAsListed(file, stats) || hasOnlyGrown(file, stats, descriptor)) return;
    close();
    throw new PermanentError(
      `${file.path} is not the file that was listed. If it has been replaced, create the dataset again. ${SHARED_FOLDER_ADVICE}`,
    );
  }
  verify();
  let position = start;
  function fill(target: Uint8Array): void {
    for (let filled = 0; filled < target.length; ) {
      const length = fs.readSync(descriptor, target, filled, Math.min(target.length - filled, 2 ** 30), position);
      if (length === 0) throw new PermanentError(`${file.path} was truncated while it was being read.`);
      filled += length;
      position += length;
    }
    verify();
  }
  return {
    read() {
      // Stopping at the listed size gives every recomputation the same records.
      if (position >= file.size) return undefined;
      const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, file.size - position));
      fill(chunk);
      return chunk;
    },
    fill,
    close,
  };
}

/** Another process may prune an empty folder just after it is made. */
function inFolderOf<Value>(path: string, action: () => Value, tries = 3): Value {
  try {
    fs.mkdirSync(parentOf(path), { recursive: true });
    return action();
  } catch (error) {
    if (errorCode(error) !== "ENOENT" || tries === 1) throw error;
    return inFolderOf(path, action, tries - 1);
  }
}

function create(path: string): FileWriter {
  const descriptor = inFolderOf(path, () => fs.openSync(path, "w"));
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
  list(folder, _deep, prefix = "") {
    const names = ignoring(["ENOENT", "ENOTDIR"], () => fs.readdirSync(folder)) ?? [];
    // A broken link stays in the listing, so that reading it is an error rather than a silent gap.
    const broken = (path: string): FileEntry[] =>
      fs.lstatSync(path, { throwIfNoEntry: false })
        ? [{ path, isFolder: false, size: 0, version: "", modified: Date.now() }]
        : [];
    const paths = names.filter((name) => name.startsWith(prefix)).map((name) => childOf(folder, name));
    return paths.flatMap((path) => stat(path) ?? broken(path));
  },
  pin,
  open,
  create,
  createNew(path, bytes) {
    const descriptor = ignoring(["EEXIST"], () => inFolderOf(path, () => fs.openSync(path, "wx")));
    if (descriptor === undefined) return false;
    try {
      fs.writeFileSync(descriptor, bytes);
      return true;
    } finally {
      fs.closeSync(descriptor);
    }
  },
  move(from, to) {
    // A part counts as modified when it appears, or a reader of new files could pass over it for good.
    const now = new Date();
    ignoring(["EPERM", "EACCES", "ENOSYS", "ENOTSUP"], () => fs.utimesSync(from, now, now));
    inFolderOf(to, () => fs.renameSync(from, to));
  },
  remove: (path) => fs.rmSync(path, { recursive: true, force: true }),
  prune: (folder) => ignoring(["ENOENT", "ENOTEMPTY", "EEXIST", "ENOTDIR"], () => fs.rmdirSync(folder)),
} satisfies FileStore;
