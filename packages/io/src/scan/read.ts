import { isUtf8 } from "node:buffer";
import type { Column } from "@hibana/records";
import type { Cursor } from "@hibana/task";
import { parentOf } from "../paths.ts";
import { contentDecoder, contentEncoding } from "../read/content.ts";
import type { OpenSplit } from "../read/split.ts";
import type { TextBlocks } from "../read/text-blocks.ts";
import type { Grammar } from "./grammar.ts";
import { guessFor } from "./guess.ts";
import { HeldRows, type Mark } from "./held-rows.ts";
import { Sieve } from "./sieve.ts";

const BATCH_ROWS = 3000;
const BATCH_BYTES = 400 * 1024;
const NOTHING: Mark = [0, 0];
const BOM_START = 0xef;

/**
 * Reads a split's blocks, with a scanner if only some fields are demanded. Good blocks are gathered into larger batches.
 * Those before a fault are emitted before it shows, so a job stops, or meets bad records, just where it would without.
 */
export function* readDemanded(split: OpenSplit, blocks: TextBlocks, grammar: Grammar, canScan = true): Cursor {
  const { file, needs, options } = split;
  if (needs.fields === true || !canScan) {
    for (let block = yield* blocks.next(); block; block = yield* blocks.next()) yield* grammar.emitBlock(block);
    return;
  }
  const table = parentOf(file.path).replace(/=[^/]*/g, "=");
  const guess = guessFor(JSON.stringify([table, grammar.key, options.encoding, needs.fields]), split.scansAll);
  const decode = contentDecoder(options.encoding);
  const isValid =
    contentEncoding(options.encoding) === "utf-8" ? isUtf8 : (bytes: Buffer) => decode(bytes) !== undefined;
  // A record that has the path's field is an error, whether or not it passes.
  const sieve = needs.filter && options.pathField === undefined ? new Sieve(needs.filter) : undefined;
  let held: HeldRows | undefined;
  let batchBytes = 0;

  function* release(mark = held?.mark): Cursor {
    if (!held || !mark) return;
    const lane = held.lane(NOTHING, mark, sieve);
    split.metrics.inputRecords += mark[0] + mark[1] - lane.length;
    if (lane.length > 0) yield* split.emit(lane as Column | unknown[], 0);
  }

  function* flush(): Cursor {
    yield* release();
    held?.clear();
  }

  try {
    for (let isFirst = true; ; isFirst = false) {
      let bytes: Buffer | undefined;
      try {
        bytes = yield* blocks.nextBytes();
      } catch (error) {
        yield* flush();
        throw error;
      }
      if (!bytes) return yield* flush();
      const mayHaveBom = isFirst && split.start === 0 && bytes[0] === BOM_START;
      if (mayHaveBom || !HeldRows.canHold(bytes.length) || !guess.tries(bytes.length) || !isValid(bytes)) {
        yield* flush();
        yield* grammar.emitBlock(yield* blocks.decoded(bytes));
        continue;
      }
      held ??= new HeldRows(grammar, guess, decode as (bytes: Uint8Array) => string);
      if (held.scanner !== guess.scanner || !HeldRows.canHold(held.progress.position + bytes.length)) yield* flush();
      held.scanner = guess.scanner;
      const before = held.mark;
      const finding = held.add(bytes);
      const after = held.mark;
      if (finding !== "good") {
        yield* release(before);
        const block = yield* blocks.decoded(bytes);
        if (finding === "whole block") yield* grammar.emitBlock(block);
        else yield* split.emit(held.lane(before, after) as unknown[], grammar.locate(block));
      }
      const records = after[0] + after[1] - before[0] - before[1];
      if (finding !== "whole block") blocks.pass(records + held.progress.innerBreaks);
      if (finding !== "good") held.clear();
      else if (held.progress.position >= batchBytes || after[0] + after[1] >= BATCH_ROWS) {
        // Batches start small, for a job that wants only a few records.
        batchBytes = Math.min(BATCH_BYTES, held.progress.position * 2);
        yield* flush();
      }
    }
  } finally {
    held?.close();
  }
}
