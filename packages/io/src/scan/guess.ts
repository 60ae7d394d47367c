import { BoundedMap, cached } from "@hibana/runtime";
import type { Learner, RecordGrammar, Scanner } from "./grammar.ts";

/** Less text than this does not repay compiling a scanner. */
const SMALL_BYTES = 32 * 1024;
const TRIAL_BYTES = 512 * 1024;
const REST_BYTES = 32 * 1024 * 1024;
const FIRST_LESSONS = 16;
const MAX_LESSONS_PER_BLOCK = 256;

/** What a thread has learnt of the records in one folder, and whether scanning them pays. It never changes a result. */
export class Guess {
  scanner: Scanner | undefined;
  #learner: Learner | undefined;
  #restBytes: number;
  #triedBytes = 0;
  #libraryBytes = 0;
  #lessons = 0;
  #lessonsInBlock = 0;
  #lessonsNeeded = 1;

  constructor(scansAll: boolean) {
    this.#restBytes = scansAll ? 0 : SMALL_BYTES;
  }

  /** Whether to scan the next block, which is of this size. */
  tries(bytes: number): boolean {
    if (this.#triedBytes > TRIAL_BYTES) {
      // Where the library does most of the work anyway, it is left to it for a while, and then learning starts over.
      if (this.#libraryBytes * 2 > this.#triedBytes) {
        [this.scanner, this.#learner] = [undefined, undefined];
        [this.#restBytes, this.#lessons, this.#lessonsNeeded] = [REST_BYTES, 0, 1];
      }
      [this.#triedBytes, this.#libraryBytes] = [0, 0];
    }
    if (this.#restBytes > 0) {
      this.#restBytes -= bytes;
      return false;
    }
    // New code starts slow, so each further scanner takes twice as many misfits as the one before.
    if (this.#lessons >= this.#lessonsNeeded) {
      const scanner = this.#learner?.scanner();
      // The text that the first was learnt from says nothing of whether it pays.
      if (scanner && !this.scanner) [this.#triedBytes, this.#libraryBytes] = [0, 0];
      this.scanner = scanner;
      [this.#lessons, this.#lessonsNeeded] = [0, Math.max(FIRST_LESSONS, this.#lessonsNeeded * 2)];
    }
    this.#lessonsInBlock = 0;
    return true;
  }

  /** Tells it how much of some scanned text the library still had to read. */
  noteWork(bytes: number, libraryBytes: number): void {
    this.#triedBytes += bytes;
    this.#libraryBytes += libraryBytes;
  }

  learn(grammar: RecordGrammar, record: unknown, text: string): void {
    if (this.#lessonsInBlock++ >= MAX_LESSONS_PER_BLOCK) return;
    this.#lessons++;
    this.#learner ??= grammar.learner();
    this.#learner.learn(record, text);
  }
}

const guesses = new BoundedMap<string, Guess>(8);

export function guessFor(key: string, scansAll = false): Guess {
  return cached(guesses, key, () => new Guess(scansAll));
}
