import { rmSync } from "node:fs";
import { join } from "node:path";
import { batchRows, decodeBatch, encodeBatch, meanBytes, preview, rows } from "@hibana/records";
import { PermanentError, readSpans, type Task, taskScratchDir, type Waiting, writeAt } from "@hibana/task";
import { type Fields, fieldOf, hasFields, recordFromCells } from "../fields.ts";
import { folderName } from "../hive.ts";
import { toText } from "../json.ts";
import { assertEncodable } from "./encoder.ts";
import type { OpenPart, StagedFile } from "./staging.ts";

const MAX_OPEN_FILES = 8;
const MAX_HELD_BYTES = 8 * 1024 * 1024;
const MAX_HELD_BATCHES = 256;
const MAX_NAME_BYTES = 255;

interface Folder {
  readonly path: string;
  held: Fields[];
  part: OpenPart | undefined;
  readonly spilled: [position: number, length: number][];
}

/** Folders by their fields' values, one level for each field. */
type Level = Map<unknown, Level | Folder>;

function partitionValue(record: Fields, field: string): string | null {
  const value = fieldOf(record, field);
  if (typeof value === "string") return value;
  if (value === null || value === undefined) return null;
  if (typeof value !== "object" || value instanceof Date) return toText(value);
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
export class PartitionedWriter {
  readonly #fields: readonly string[];
  readonly #create: (folder: string) => Waiting<OpenPart>;
  readonly #task: Task;
  readonly #root: Level = new Map();
  readonly #folders: Folder[] = [];
  /** Fields that no record has had, which are probably misspelt. */
  readonly #unseen: Set<string>;
  #shape = { keys: [] as string[], kept: [] as string[], build: recordFromCells([]) };
  #heldBytes = 0;
  #heldBatches = 0;
  readonly #scratch: string;
  #scratchBytes = 0;

  constructor(task: Task, fields: readonly string[], create: (folder: string) => Waiting<OpenPart>) {
    this.#task = task;
    this.#fields = fields;
    this.#create = create;
    this.#unseen = new Set(fields);
    const scratchDir = taskScratchDir(task.host.localDir, task.launch.taskId);
    this.#scratch = join(scratchDir, "partitioned");
    task.defer(() => this.#scratchBytes > 0 && rmSync(scratchDir, { recursive: true, force: true }));
  }

  *write(records: readonly unknown[]): Waiting<void> {
    for (const record of records) {
      if (!hasFields(record))
        throw new PermanentError(`"partitionBy" needs objects, but one record is ${preview(record)}.`);
      this.#folderOf(record).held.push(this.#withoutFields(record));
    }
    this.#heldBytes += records.length * meanBytes(records, 8);
    if (this.#heldBytes > MAX_HELD_BYTES || ++this.#heldBatches > MAX_HELD_BATCHES) yield* this.#release();
  }

  *close(): Waiting<StagedFile[]> {
    const files: StagedFile[] = [];
    for (const folder of this.#folders) {
      const part = folder.part ?? (yield* this.#create(folder.path));
      for (const span of folder.spilled) yield* part.write(decodeBatch(readSpans(this.#scratch, span)));
      yield* this.#writeHeld(folder, part);
      files.push(yield* part.close());
      folder.part = undefined;
    }
    return files;
  }

  get unseenFields(): string[] {
    return [...this.#unseen];
  }

  #folderOf(record: Fields): Folder {
    let level = this.#root;
    for (let depth = 0; ; depth++) {
      const value = partitionValue(record, this.#fields[depth]);
      const isLast = depth === this.#fields.length - 1;
      let next = level.get(value);
      if (!next) {
        next = isLast ? this.#addFolder(record) : new Map();
        level.set(value, next);
      }
      if (isLast) return next as Folder;
      level = next as Level;
    }
  }

  #addFolder(record: Fields): Folder {
    const path = this.#fields.map((field) => checkedFolderName(field, partitionValue(record, field))).join("");
    const folder = { path, held: [], part: undefined, spilled: [] };
    this.#folders.push(folder);
    return folder;
  }

  #withoutFields(record: Fields): Fields {
    const keys = Object.keys(record);
    if (keys.length !== this.#shape.keys.length || keys.some((key, index) => key !== this.#shape.keys[index])) {
      const kept = keys.filter((key) => !this.#fields.includes(key));
      for (const key of keys) this.#unseen.delete(key);
      this.#shape = { keys, kept, build: recordFromCells(kept) };
    }
    return this.#shape.build(this.#shape.kept.map((key) => record[key]));
  }

  *#writeHeld(folder: Folder, part: OpenPart): Waiting<void> {
    const { held } = folder;
    folder.held = [];
    const step = batchRows(meanBytes(held, 8));
    for (let start = 0; start < held.length; start += step) yield* part.write(rows(held.slice(start, start + step)));
  }

  *#release(): Waiting<void> {
    for (const [index, folder] of this.#folders.entries()) {
      if (folder.held.length === 0) continue;
      if (index < MAX_OPEN_FILES) folder.part ??= yield* this.#create(folder.path);
      if (folder.part) yield* this.#writeHeld(folder, folder.part);
      else this.#spill(folder);
    }
    this.#heldBytes = 0;
    this.#heldBatches = 0;
  }

  #spill(folder: Folder): void {
    const frame = encodeBatch(rows(folder.held));
    folder.spilled.push([this.#scratchBytes, frame.length]);
    folder.held = [];
    this.#scratchBytes = writeAt(this.#scratch, this.#scratchBytes, [frame]);
    this.#task.metrics.spilledBytes += frame.length;
  }
}
