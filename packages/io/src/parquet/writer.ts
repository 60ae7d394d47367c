import { meanBytes, preview, recordsOf } from "@hibana/records";
import { PermanentError, type Waiting } from "@hibana/task";
import { type Fields, hasFields } from "../fields.ts";
import type { Encoder, Part } from "../format.ts";
import { elementsOf, storedFields } from "./elements.ts";
import { ParquetFile } from "./file.ts";
import { Inference, lanesOf, merge } from "./infer.ts";
import type { Values } from "./plain.ts";
import { fieldChecker, storer } from "./to-stored.ts";
import { type Columns, type StagedParquet, type Struct, sameStorage } from "./types.ts";

const GROUP_ROWS = 100_000;
const GROUP_HEAP_BYTES = 16 * 1024 * 1024;
/** A short string may keep its whole input batch alive, so the number of batches held is bounded too. */
const GROUP_BATCHES = 1024;

/** A batch by column. Records die young this way, and numbers leave the heap, which spares the collector. */
interface Held {
  readonly length: number;
  readonly lanes: ReadonlyMap<string, ArrayLike<unknown>>;
}

function packed(lane: readonly unknown[], length: number): ArrayLike<unknown> {
  if (typeof lane[0] !== "number") return lane;
  const numbers = new Float64Array(length);
  for (let row = 0; row < length; row++) {
    const value = lane[row];
    if (typeof value !== "number") return lane;
    numbers[row] = value;
  }
  return numbers;
}

function columnOf(
  held: readonly Held[],
  rows: number,
  [name, type]: Struct["fields"][number],
  isFixed: boolean,
): Values {
  const isDoubles =
    (type.kind === "double" || type.kind === "whole") &&
    held.every(({ lanes }) => lanes.get(name) instanceof Float64Array);
  const data = isDoubles ? new Float64Array(rows) : new Array<unknown>(rows);
  const store = storer(type, name, isFixed);
  let start = 0;
  for (const { length, lanes } of held) {
    const lane = lanes.get(name) ?? [];
    if (data instanceof Float64Array) data.set(lane as Float64Array, start);
    else for (let row = 0; row < length; row++) data[start + row] = store(lane[row]);
    start += length;
  }
  return data;
}

export function parquetEncoder({ output, options }: Part<unknown, { readonly columns: Columns }>): Encoder {
  const { columns, compression, sources } = options;
  const inference = new Inference(sources?.columns ?? []);
  let type = columns.type;
  let fileType = type;
  let file: ParquetFile | undefined;
  let held: Held[] = [];
  let heldRows = 0;
  let heldBytes = 0;
  let position = 0;
  const ends: number[] = [];

  function emit(bytes: Uint8Array): Waiting<void> {
    position += bytes.length;
    return output(bytes);
  }

  function* finishFile(): Waiting<void> {
    if (!file) return;
    yield* emit(file.footer());
    ends.push(position);
    file = undefined;
  }

  function* writeGroup(): Waiting<void> {
    if (!sameStorage(fileType, type)) yield* finishFile();
    fileType = type;
    file ??= new ParquetFile(elementsOf("schema", type, "REQUIRED"), compression);
    if (heldRows === 0) return;
    const fields = storedFields(type as Struct);
    const bytes = file.rowGroup(heldRows, (index) => columnOf(held, heldRows, fields[index], columns.isFixed));
    [held, heldRows, heldBytes] = [[], 0, 0];
    yield* emit(bytes);
  }

  return {
    *write(batch) {
      const records = recordsOf(batch) as readonly Fields[];
      const odd = records.findIndex((record) => !hasFields(record));
      if (odd >= 0) throw new PermanentError(`Parquet records must be objects, but one is ${preview(records[odd])}.`);
      const { length } = records;
      const lanes = lanesOf(records);
      if (columns.isFixed) records.forEach(fieldChecker(type as Struct, ""));
      else type = merge(type, inference.struct(lanes), "");
      held.push({ length, lanes: new Map(Array.from(lanes, ([name, lane]) => [name, packed(lane, length)])) });
      heldRows += length;
      heldBytes += length * meanBytes(records, 8);
      if (heldRows >= GROUP_ROWS || heldBytes >= GROUP_HEAP_BYTES || held.length >= GROUP_BATCHES) yield* writeGroup();
    },
    *flush() {
      if (heldRows > 0) yield* writeGroup();
    },
    *end(): Waiting<StagedParquet> {
      if (type.kind === "null") type = { ...inference.source, inferred: type };
      if (held.length > 0 || !file) yield* writeGroup();
      yield* finishFile();
      return { type, ends };
    },
  };
}
