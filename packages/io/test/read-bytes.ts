import { recordsOf } from "@hibana/records";
import { emptyMetrics } from "@hibana/task";
import { emit } from "../src/read/records.ts";

let folders = 0;

/** Runs a format over bytes in this thread, as a task would. Unless a folder is named, nothing is known of them yet. */
export function* batchesIn(
  format,
  bytes,
  { fields = true, filter, textSteps, chunkBytes = 65536, onBadRecord = "keep", folder = `/${folders++}`, ...options },
) {
  const store = {
    open(_, start) {
      let position = start;
      const read = () => {
        position += chunkBytes;
        return position - chunkBytes < bytes.length ? bytes.subarray(position - chunkBytes, position) : undefined;
      };
      return { read, close() {} };
    },
  };
  const intake = { policy: onBadRecord };
  const split = {
    file: { path: `${folder}/in`, size: bytes.length, version: String(folders++) },
    ...{
      start: 0,
      end: bytes.length,
      fields: [],
      store,
      metrics: emptyMetrics(),
      readers: new Set(),
      needs: { fields, filter },
      textSteps,
    },
    options: { encoding: "utf-8", limit: { bytes: 2 ** 24 }, ...options },
    declareTypes() {},
    emit: (records, where) => emit(split, records, where, intake),
  };
  yield* format.read(split);
}

/** The records up to the first error, and its message, without paths. */
export function outcomeOf(format, bytes, options) {
  const records = [];
  try {
    for (const batch of batchesIn(format, bytes, options)) for (const record of recordsOf(batch)) records.push(record);
  } catch (error) {
    return { records, error: error.message.replace(/^\S+/, "") };
  }
  return { records };
}
