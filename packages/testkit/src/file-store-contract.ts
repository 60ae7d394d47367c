import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { randomUUID } from "node:crypto";
import type { FileEntry, FileStore } from "@hibana/core";
import * as fc from "fast-check";
import type { Contract, ContractOptions } from "./storage/faults.ts";

const names = fc.constantFrom("part-00000", "_SUCCESS", "a b.txt", "day=2024-01-01", "100%25", "火花+&#.csv");
const chunkLists = fc.array(
  fc
    .tuple(fc.oneof(fc.nat(20), fc.nat(150_000)), fc.uint8Array({ minLength: 7, maxLength: 7 }))
    .map(([length, pattern]) => Buffer.alloc(length, pattern)),
  { maxLength: 4 },
);

/** One empty folder of a store. */
class FolderTrial {
  readonly store: FileStore;
  readonly folder: string;

  constructor(store: FileStore, root: string) {
    this.store = store;
    this.folder = `${root.replace(/\/$/, "")}/contract-${randomUUID()}`;
  }

  async write(name: string, ...chunks: ReadonlyArray<Uint8Array | string>): Promise<string> {
    const path = `${this.folder}/${name}`;
    const writer = await this.store.create(path);
    for (const chunk of chunks) await writer.write(Buffer.from(chunk));
    await writer.close();
    await writer.abort();
    return path;
  }

  async entry(path: string): Promise<FileEntry> {
    const entry = await this.store.stat(path);
    assert(entry, `stat does not find ${path}`);
    assert.equal(entry.path, path);
    return entry;
  }

  /** Every chunk is kept until the end, which shows up a buffer that is reused. */
  async read(file: FileEntry, start = 0, end = file.size): Promise<Buffer> {
    const reader = await this.store.open(file, start, end);
    const chunks: Uint8Array[] = [];
    try {
      for (let chunk = await reader.read(); chunk; chunk = await reader.read()) chunks.push(chunk);
    } finally {
      reader.close();
    }
    return Buffer.concat(chunks);
  }

  async filesUnder(folder: string, deep: boolean): Promise<string[]> {
    const files: string[] = [];
    for (const { path, isFolder } of await this.store.list(folder, deep)) {
      files.push(...(isFolder ? await this.filesUnder(path, deep) : [path]));
    }
    return files.sort();
  }
}

async function checkListing(trial: FolderTrial, name: string): Promise<void> {
  const { store, folder } = trial;
  assert.deepEqual([await store.stat(folder), await store.list(folder, false)], [undefined, []]);
  const paths = [await trial.write("a/b/deep", "1"), await trial.write("ab/c", "2"), await trial.write(name, "345")];
  const children = (await store.list(folder, false)).map(({ path, isFolder }) => [path, isFolder]);
  const wanted = [`${folder}/a`, `${folder}/ab`, paths[2]].map((path) => [path, path !== paths[2]]);
  assert.deepEqual(children.sort(), wanted.sort());
  assert.equal((await trial.entry(`${folder}/a`)).isFolder, true);
  for (const deep of [false, true]) assert.deepEqual(await trial.filesUnder(folder, deep), paths.toSorted());
  const listed = (await store.list(folder, false)).find(({ isFolder }) => !isFolder) as FileEntry;
  assert.deepEqual([listed.size, String(await trial.read(listed))], [3, "345"]);
}

/** What every file system must do. It works in new folders under `root`, and removes them. */
export function fileStoreContract(store: FileStore, root: string, options: ContractOptions = {}): Contract {
  const { seed = 1, numRuns = 12 } = options;
  const check =
    <Input>(inputs: fc.Arbitrary<Input>, body: (trial: FolderTrial, input: Input) => Promise<void>) =>
    (): Promise<void> => {
      const property = fc.asyncProperty(inputs, async (input) => {
        const trial = new FolderTrial(store, root);
        await body(trial, input).finally(() => store.remove(trial.folder));
      });
      return fc.assert(property, { seed, numRuns });
    };

  return {
    "gives back what was written, from any offset and past the expected end": check(
      fc.tuple(names, chunkLists, fc.nat()),
      async (trial, [name, chunks, pick]) => {
        const content = Buffer.concat(chunks);
        const file = await trial.entry(await trial.write(`new/${name}`, ...chunks));
        assert.deepEqual([file.size, file.isFolder], [content.length, false]);
        const start = pick % Math.max(1, content.length);
        const rest = await trial.read(file, start, Math.min(file.size, start + 1));
        assert(content.equals(await trial.read(file)) && rest.equals(content.subarray(start)), "the bytes differ");
      },
    ),
    "lists a folder's children, and nothing for a missing one": check(names, checkListing),
    "moves a file into a new folder, and over another": check(names, async (trial, name) => {
      const target = `${trial.folder}/new/folder/${name}`;
      for (const content of ["the first", "second"]) {
        const from = await trial.write(name, content);
        await store.move(from, target);
        assert.deepEqual(
          [await store.stat(from), String(await trial.read(await trial.entry(target)))],
          [undefined, content],
        );
      }
    }),
    "removes a file, a whole folder or nothing, and spares their neighbours": check(names, async (trial, name) => {
      const [file, , spared] = [await trial.write(name), await trial.write("a/b/c"), await trial.write("ab/c")];
      for (const path of [file, `${trial.folder}/a`, `${trial.folder}/missing`]) await store.remove(path);
      await store.prune?.(`${trial.folder}/ab`);
      assert.deepEqual(await trial.filesUnder(trial.folder, false), [spared]);
    }),
    "refuses to read a file that was replaced after it was listed": check(names, async (trial, name) => {
      const listed = await trial.entry(await trial.write(name, "what was listed"));
      await store.move(await trial.write("other", "another file's bytes"), listed.path);
      const read = await trial.read(listed).then(String, () => "what was listed");
      assert.equal(read, "what was listed");
    }),
  };
}
