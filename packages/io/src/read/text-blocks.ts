import { PermanentError, type Waiting } from "@hibana/task";
import { type BlockRange, BlockReader, CR, LF, linesOf } from "./blocks.ts";
import { briefly } from "./bytes.ts";
import { contentChunks, contentDecoder, invalidBytes } from "./content.ts";
import type { OpenSplit } from "./split.ts";

/** Counts line breaks. With `afterCr`, an LF at the start only completes the break before it. */
export function countBreaks(bytes: Buffer, afterCr = false): number {
  let count = 0;
  for (let at = bytes.indexOf(LF); at >= 0; at = bytes.indexOf(LF, at + 1)) count++;
  for (let at = bytes.indexOf(CR); at >= 0; at = bytes.indexOf(CR, at + 1)) if (bytes[at + 1] !== LF) count++;
  return afterCr && bytes[0] === LF ? count - 1 : count;
}

/** A thread takes a file's splits in order, so going on from the last count keeps the work linear. */
let counted = { key: "", position: 0, breaks: 0, afterCr: false };

function* breaksBefore(split: OpenSplit, end: number): Waiting<number> {
  const key = JSON.stringify([split.file, split.options.encoding, split.options.compression]);
  const resumes = counted.key === key && counted.position <= end;
  let { position, breaks, afterCr } = resumes ? counted : { position: 0, breaks: 0, afterCr: false };
  const chunks = yield* contentChunks(split, position, end);
  while (position < end) {
    const chunk = (yield* chunks())?.subarray(0, end - position);
    if (!chunk) break;
    breaks += countBreaks(chunk, afterCr);
    position += chunk.length;
    if (chunk.length > 0) afterCr = chunk[chunk.length - 1] === CR;
  }
  counted = { key, position, breaks, afterCr };
  return breaks;
}

export interface TextBlock {
  readonly bytes: Buffer;
  readonly text: string;
}

const BLOCK_BYTES = 64 * 1024;

type Start = Pick<BlockRange, "start" | "midRecord" | "breaks">;

/** A split's text, in blocks of whole records. Lines before the split are counted only if a message needs them. */
export class TextBlocks {
  readonly #split: OpenSplit;
  readonly #blocks: BlockReader;
  #decode: (bytes: Uint8Array) => string | undefined;
  #linesBefore: number | undefined;
  #linesPassed = 0;
  #blocksTaken = 0;

  static *open(split: OpenSplit, from: Start, blockBytes = BLOCK_BYTES): Waiting<TextBlocks> {
    const { end, options } = split;
    const chunks = yield* contentChunks(split, from.start, end, blockBytes);
    return new TextBlocks(split, new BlockReader(chunks, { ...from, end, maxRecordSize: options.limit.bytes }));
  }

  private constructor(split: OpenSplit, blocks: BlockReader) {
    this.#split = split;
    this.#blocks = blocks;
    this.#decode = contentDecoder(split.options.encoding, blocks.firstPosition === 0);
  }

  *next(): Waiting<TextBlock | undefined> {
    const bytes = yield* this.nextBytes();
    return bytes && (yield* this.decoded(bytes));
  }

  /** The next block, not yet checked against its encoding. */
  *nextBytes(): Waiting<Buffer | undefined> {
    const { encoding, limit } = this.#split.options;
    if (this.#blocksTaken++ === 1) this.#decode = contentDecoder(encoding);
    const bytes = yield* this.#blocks.next();
    if (bytes || !this.#blocks.tooLong) return bytes;
    throw new PermanentError(
      `${yield* this.#place(0)}: the record is longer than ${limit.bytes} bytes. Check for a missing line break or closing quote, or raise "${limit.setting}".`,
    );
  }

  *decoded(bytes: Buffer): Waiting<TextBlock> {
    const text = this.#decode(bytes);
    if (text !== undefined) return { bytes, text };
    const isInvalid = (line: string): boolean => this.#decode(Buffer.from(line, "latin1")) === undefined;
    const line = linesOf(bytes.toString("latin1")).findIndex(isInvalid);
    throw invalidBytes(yield* this.#place(line), this.#split.options.encoding);
  }

  /** Call it with each block's number of lines before taking the next. */
  pass(lines: number): void {
    this.#linesPassed += lines;
  }

  /** The number in the file of a line of the current block. */
  *lineAt(index: number): Waiting<number> {
    this.#linesBefore ??= yield* briefly(this.#split, (split) => breaksBefore(split, this.#blocks.firstPosition));
    return this.#linesBefore + this.#linesPassed + index + 1;
  }

  *#place(index: number): Waiting<string> {
    return `${this.#split.file.path}, line ${yield* this.lineAt(index)}`;
  }
}
