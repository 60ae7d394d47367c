import { isUtf8 } from "node:buffer";
import { Arena, type Lane, pairs, rows } from "@hibana/records";
import { cached, orElse } from "@hibana/runtime";
import {
  type AdvancedBatch,
  type ColumnFacts,
  type Cursor,
  couldPass,
  type Demand,
  derivedName,
  type TextStep,
} from "@hibana/task";
import { parentOf } from "../paths.ts";
import { LF, lineBreaks, linesOf } from "../read/blocks.ts";
import type { OpenSplit } from "../read/split.ts";
import { TextBlocks } from "../read/text-blocks.ts";
import { joinedBytes } from "../scan/values.ts";
import { Block } from "./block.ts";
import { StepOnText } from "./evaluate.ts";
import { JsonParser } from "./json.ts";
import { Texts } from "./texts.ts";
import { factsOfType, Lists, Structs, unsupported, Values, type Vector } from "./vectors.ts";

const BOM_START = 0xef;
/** For splits of many blocks. Each block becomes a batch, which a cache keeps as it is, and much work is for each batch. */
const LARGE_BLOCK_BYTES = 256 * 1024;
/** A longer line is left as text, since positions in it would take four times its size. */
const MAX_BLOCK_BYTES = 1 << 20;
const MAX_RESTING_BLOCKS = 64;

/** Whether making these records costs less than making the lines, and running the steps so far on those. */
function isWorthMaking(records: Vector, lines: Texts, used: Demand): boolean {
  if (records.length <= lines.length / 2) return true;
  if (records instanceof Lists) return !(records.items instanceof Texts) || records.sparseLength(used) !== undefined;
  return !(records instanceof Texts && records.starts === lines.starts);
}

const PARSED_LINE = JSON.stringify([derivedName(["JSON.parse"])]);
const JSON_VALUES = (["null", "boolean", "number", "string", "object"] as const).map(factsOfType);

/** Whether a step is `JSON.parse(line)` and no more. Its scanner then finds the lines too. */
function onlyParses({ kind, layout, hazards }: TextStep): boolean {
  const couldThrow = (parsed: ColumnFacts): boolean =>
    couldPass(hazards, (path) =>
      path.length === 0 ? factsOfType("string") : JSON.stringify(path) === PARSED_LINE ? parsed : undefined,
    );
  const isParsed = kind === "map" && "from" in layout && JSON.stringify(layout.from) === PARSED_LINE;
  return isParsed && !JSON_VALUES.some(couldThrow);
}

/** Runs as many steps as it can on blocks of lines. */
class Advance {
  readonly #split: OpenSplit;
  readonly #steps: readonly TextStep[];
  readonly #runners: readonly StepOnText[];
  readonly #memory = new Arena();
  readonly #parsers = new Map<string, JsonParser>();
  readonly #onlyParses: boolean;
  #lines: Texts | undefined;

  constructor(split: OpenSplit, steps: readonly TextStep[]) {
    this.#split = split;
    this.#steps = steps;
    this.#onlyParses = onlyParses(steps[0]);
    this.#runners = steps.map(
      (step, index) =>
        new StepOnText(step, this.#memory, (texts, path) =>
          this.#parse(this.#bytesOf(texts), index + path, step.parsed[path]),
        ),
    );
  }

  /** The batch lasts until the next call. */
  over(bytes: Buffer): { readonly batch: AdvancedBatch; readonly lineCount: number } {
    if (this.#onlyParses) {
      const values = this.#parse(bytes, "", this.#steps[0].parsed[PARSED_LINE]);
      return { batch: { ...rows(values), stepsDone: 1 }, lineCount: values.length };
    }
    this.#memory.reset();
    const lines = Texts.linesOf(new Block(bytes, this.#memory));
    this.#lines = lines;
    const results: Vector[] = [];
    for (const runner of this.#runners) {
      const records = results.at(-1) ?? lines;
      // Steps on columns need no help from here.
      const next = records instanceof Values ? undefined : orElse(() => runner.run(records));
      if (!next) break;
      results.push(next);
    }
    const last = results.findLastIndex((records, index) => isWorthMaking(records, lines, this.#steps[index].used));
    const records = results[last] ?? unsupported();
    const isPairs = records instanceof Structs && !records.names && records.items.length === 2;
    const batch = isPairs
      ? pairs(records.items[0].lane(true), records.items[1].lane(true))
      : rows(records.lane(this.#steps[last].used));
    return { batch: { ...batch, stepsDone: last + 1 }, lineCount: lines.length };
  }

  close(): void {
    this.#memory.close();
    for (const parser of this.#parsers.values()) parser.close();
  }

  #bytesOf(texts: Texts): Buffer {
    return texts === this.#lines ? texts.bytes.subarray(0, texts.block.length) : joinedBytes(texts, LF);
  }

  #parse(lines: Buffer, place: string, demand: Demand = true): Lane {
    if (demand === true) unsupported();
    const { file, scansAll } = this.#split;
    const parser = cached(this.#parsers, place, () => new JsonParser(place + parentOf(file.path), demand, scansAll));
    return parser.parse(lines);
  }
}

/** Reads a split's lines. A block on which no step can be run is given as its lines, for the user's own functions. */
export function* readAdvancing(split: OpenSplit, steps: readonly TextStep[]): Cursor {
  const from = { start: split.start, midRecord: split.start > 0, breaks: lineBreaks };
  const isLarge = split.end - split.start >= 8 * LARGE_BLOCK_BYTES;
  const blocks = yield* TextBlocks.open(split, from, isLarge ? LARGE_BLOCK_BYTES : undefined);
  const advance = new Advance(split, steps);
  let [failures, resting] = [0, 0];
  try {
    for (let isFirst = true; ; isFirst = false) {
      const bytes = yield* blocks.nextBytes();
      if (!bytes) return;
      const mayHaveBom = isFirst && split.start === 0 && bytes[0] === BOM_START;
      const tries = resting-- <= 0 && !mayHaveBom && bytes.length <= MAX_BLOCK_BYTES && isUtf8(bytes);
      const advanced = tries ? orElse(() => advance.over(bytes)) : undefined;
      if (advanced) {
        failures = 0;
        split.metrics.inputRecords += advanced.lineCount - advanced.batch.length;
        yield advanced.batch;
        blocks.pass(advanced.lineCount);
        continue;
      }
      // A header costs one try, and a file that never suits costs few.
      if (tries) resting = Math.min(MAX_RESTING_BLOCKS, Math.floor(2 ** (failures++ - 2)));
      const lines = linesOf((yield* blocks.decoded(bytes)).text);
      const count = lines.length;
      yield rows(lines);
      blocks.pass(count);
    }
  } finally {
    advance.close();
  }
}
