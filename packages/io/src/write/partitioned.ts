import { rmSync } from "node:fs";
import { join } from "node:path";
import { type Batch, batchRows, decodeBatch, encodeBatch, meanBytes, preview, recordsOf, rows } from "@hibana/records";
import { PermanentError, readSpans, type Task, taskScratchDir, toText, type Waiting, writeAt } from "@hibana/task";
import { type Fields, fieldOf, hasFields, recordFromCells } from "../fields.ts";
import { type FolderType, folderName } from "../hive.ts";
import { assertEncodable } from "./lines.ts";
import type { TaskOutput } from "./parts.ts";
import type { CreatePart, OpenPart, StagedFile } from "./staging.ts";

const MAX_OPEN_FILES = 8;
const MAX_HELD_BYTES = 8 * 1024 * 1024;
const MAX_HELD_BATCHES = 256;
const MAX_NAME_BYTES = 255;

interface Folder {
  readonly path: string;
  /** By the next field's value. Only a folder at the last field's depth holds records. */
  readonly children: Map<string | null, Folder>;
  held: Fields[];
  part?: OpenPart | undefined;
  readonly spilled: [position: number, length: number][];
}

const emptyFolder = (path: string): Folder => ({ path, children: new Map(), held: [], spilled: [] });

function partitionValue(value: unknown, field: string): string | null {
  if (typeof value === "string") return value;
  if (value === null || value === undefined) return null;
  if (!["object", "function", "symbol"].includes(typeof value) || value instanceof Date) return toText(value);
  throw new PermanentError(
    `The "partitionBy" field "${field}" must be a primitive or a date, but one is ${preview(value)}.`,
  );
}

function checkedFolderName(field: string, value: string | null): string {
  const name = folderName(field, value);
  assertEncodable(name);
  if (Buffer.byteLength(name) <= MAX_NAME_BYTES) return `${name}/`;
  throw new PermanentError(`The "partitionBy" folder ${preview(name)} is longer than ${MAX_NAME_BYTES} bytes.`);
}

/**
 * Writes one file for each combination of the fields' values. The first few are written as their records arrive. The
 * rest wait in a scratch file, which bounds memory and open files however many folders there are.
 */
export function partitionedWriter(task: Task, fields: readonly string[], create: CreatePart): OpenPart<TaskOutput> {
  const root = emptyFolder("");
  const folders: Folder[] = [];
  const unseen = new Set(fields);
  const types = fields.map(() => new Set<FolderType>());
  const scratchDir = taskScratchDir(task.host.localDir, task.launch.taskId);
  const scratch = join(scratchDir, "partitioned");
  let shape = { keys: [] as string[], kept: [] as string[], build: recordFromCells([]) };
  let heldBytes = 0;
  let heldBatches = 0;
  let scratchBytes = 0;
  task.defer(() => scratchBytes > 0 && rmSync(scratchDir, { recursive: true, force: true }));

  function* write(batch: Batch): Waiting<void> {
    const records = recordsOf(batch);
    for (const record of records) {
      if (!hasFields(record))
        throw new PermanentError(`"partitionBy" needs objects, but one record is ${preview(record)}.`);
      folderOf(record).held.push(withoutFields(record));
    }
    heldBytes += records.length * meanBytes(records, 8);
    if (heldBytes > MAX_HELD_BYTES || ++heldBatches > MAX_HELD_BATCHES) yield* release();
  }

  function* close(): Waiting<TaskOutput> {
    const files: StagedFile[] = [];
    for (const folder of folders) {
      const part = folder.part ?? (yield* create(folder.path));
      for (const span of folder.spilled) yield* part.write(decodeBatch(readSpans(scratch, span)));
      yield* writeHeld(folder, part);
      for (const file of yield* part.close()) files.push(file);
      folder.part = undefined;
    }
    return { files, unseenFields: [...unseen], folderTypes: types.map((seen) => [...seen]) };
  }

  function folderOf(record: Fields): Folder {
    let folder = root;
    for (let depth = 0; depth < fields.length; depth++) {
      const field = fields[depth];
      const given = fieldOf(record, field);
      const value = partitionValue(given, field);
      if (value !== null) types[depth].add(given instanceof Date ? "date" : (typeof given as FolderType));
      folder = folder.children.get(value) ?? addFolder(folder, field, value);
    }
    return folder;
  }

  function addFolder(parent: Folder, field: string, value: string | null): Folder {
    const folder = emptyFolder(parent.path + checkedFolderName(field, value));
    parent.children.set(value, folder);
    if (field === fields.at(-1)) folders.push(folder);
    return folder;
  }

  function withoutFields(record: Fields): Fields {
    const keys = Object.keys(record);
    if (keys.length !== shape.keys.length || keys.some((key, index) => key !== shape.keys[index])) {
      const kept = keys.filter((key) => !fields.includes(key));
      for (const key of keys) unseen.delete(key);
      shape = { keys, kept, build: recordFromCells(kept) };
    }
    return shape.build(shape.kept.map((key) => record[key]));
  }

  function* writeHeld(folder: Folder, part: OpenPart): Waiting<void> {
    const { held } = folder;
    folder.held = [];
    const step = batchRows(meanBytes(held, 8));
    for (let start = 0; start < held.length; start += step) yield* part.write(rows(held.slice(start, start + step)));
  }

  function* release(): Waiting<void> {
    for (const [index, folder] of folders.entries()) {
      if (folder.held.length === 0) continue;
      if (index < MAX_OPEN_FILES) folder.part ??= yield* create(folder.path);
      if (folder.part) yield* writeHeld(folder, folder.part);
      else spill(folder);
    }
    heldBytes = 0;
    heldBatches = 0;
  }

  function spill(folder: Folder): void {
    const frame = encodeBatch(rows(folder.held));
    folder.spilled.push([scratchBytes, frame.length]);
    folder.held = [];
    scratchBytes = writeAt(scratch, scratchBytes, [frame]);
    task.metrics.spilledBytes += frame.length;
  }

  return { write, close };
}
