import { expect, test } from "bun:test";
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

const fixture = join(import.meta.dir, "../fixtures/storage-full-disk.ts");
const run = async (program, ...args) => JSON.parse((await promisify(execFile)(program, args)).stdout);

/** Runs a command with a 2 MB disk on the folder, in a mount namespace of its own. */
const onSmallDisk = (dir, ...command) => [
  "-rm",
  "sh",
  "-c",
  'mount -t tmpfs -o size=2m tmpfs "$0" && exec "$@"',
  dir,
  ...command,
];

test.each(["sort", "hash", "consolidated"])(
  "%s: a full disk fails a job clearly, and only that job",
  async (manager) => {
    const dir = mkdtempSync(join(tmpdir(), "full-disk-"));
    const running = run("unshare", ...onSmallDisk(dir, process.execPath, fixture, dir, manager));
    const result = await running.finally(() => rmSync(dir, { recursive: true }));
    const error = expect.stringMatching(`No space is left on the disk that holds ${dir}.*"local.dir"`);
    expect(result).toEqual({ errors: [error, error], afterwards: 7, left: [] });
  },
);
