import type { Lane } from "@hibana/records";
import type { Demand } from "@hibana/task";
import { JSON_SPELLING, jsonLearner, lineEnd } from "../json/scanner.ts";
import { LF } from "../read/blocks.ts";
import { contentDecoder } from "../read/content.ts";
import type { RecordGrammar } from "../scan/grammar.ts";
import { type Guess, guessFor } from "../scan/guess.ts";
import { HeldRows } from "../scan/held-rows.ts";
import { Refusal } from "../schema.ts";
import { unsupported } from "./vectors.ts";

const THROWS = new Refusal("JSON.parse throws");

/** That of `JSON.parse`, which has no `NaN` and rounds long integers, unlike the reader of JSON Lines. */
function strictGrammar(demand: Demand): RecordGrammar {
  return {
    spelling: { ...JSON_SPELLING, parseValues: (text) => JSON.parse(`[${text.slice(0, -1)}]`) },
    padding: LF,
    learner: () => jsonLearner(demand, true),
    recordEnd: lineEnd,
    parseRecord(text) {
      try {
        return JSON.parse(text);
      } catch {
        return THROWS;
      }
    },
  };
}

/** One call of `JSON.parse` in a callback, of whose results only some fields are used. */
export class JsonParser {
  readonly #guess: Guess;
  readonly #held: HeldRows;

  /** `place` tells it from calls on text of another shape. */
  constructor(place: string, demand: Demand, scansAll?: boolean) {
    this.#guess = guessFor(JSON.stringify([place, demand]), scansAll);
    this.#held = new HeldRows(strictGrammar(demand), this.#guess, contentDecoder("utf-8") as () => string);
  }

  /** The result lasts until the next call. */
  parse(bytes: Buffer): Lane {
    const held = this.#held;
    if (bytes.length === 0) return [];
    held.clear();
    if (!HeldRows.canHold(bytes.length) || !this.#guess.tries(bytes.length)) unsupported();
    held.scanner = this.#guess.scanner;
    return held.add(bytes) === "good" ? held.lane([0, 0], held.mark) : unsupported();
  }

  close(): void {
    this.#held.close();
  }
}
