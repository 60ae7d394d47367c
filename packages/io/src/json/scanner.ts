import { type Demand, demandOf } from "@hibana/task";
import { CR, LF } from "../read/blocks.ts";
import { advanceTo, byteBelow, byteEqualTo, compileScan, expecting, isAt, MISFIT } from "../scan/code.ts";
import { ABSENT, type Learner, type Scanner, type Slot, type Spelling } from "../scan/grammar.ts";
import { parseJson } from "./parse.ts";
import { type Member, type Shape, ShapeLearner, type Spacing, spacingOf } from "./shape.ts";
import { afterEscape, afterValue, JSON_WORDS, WORDS_WITH_PYTHONS } from "./skip.ts";

/** Flipping one bit puts the quote just above the control characters, so that one test finds them all. */
const TO_STRING_END = advanceTo(byteBelow(0x21, 0x02), byteEqualTo(92));
const DIGITS = "do c = b[++p]; while (c >= 48 && c <= 57);";

/** Writes code that checks one line of a shape, and notes where its demanded values are. */
class ScannerCode {
  width = 0;
  readonly #spacing: Spacing;
  #labels = 0;

  constructor(spacing: Spacing) {
    this.#spacing = spacing;
  }

  /** An object whose demanded members are added to `slots`. */
  object(members: readonly Member[], fail: string, demand?: Demand, slots: Slot[] = []): string {
    const { open, colon, comma, close } = this.#spacing;
    const start = `start${this.#labels++}`;
    const step = (text: string): string => `${isAt(text)} && (p += ${Buffer.byteLength(text)}) > 0`;
    let code = `const ${start} = p;\n`;
    let hasMember: boolean | undefined = false;
    for (const { name, key, shape, isOptional } of members) {
      const inner = demand && demandOf(demand, name);
      const value = inner === undefined ? this.#value(shape, fail) : this.#demanded(name, shape, inner, slots);
      const [first, later] = [step(open + key + colon), step(comma + key + colon)];
      const isHere = hasMember === undefined ? `p === ${start} ? ${first} : ${later}` : hasMember ? later : first;
      code += isOptional ? `if (${isHere}) {\n${value}}\n` : `if (!(${isHere})) ${fail};\n${value}`;
      hasMember = hasMember || !isOptional || undefined;
    }
    const ending = expecting(close, fail);
    return `{\n${code}${hasMember ? ending : `if (p === ${start}) {\n${expecting("{}", fail)}} else {\n${ending}}\n`}}\n`;
  }

  #demanded(name: string, shape: Shape, demand: Demand, slots: Slot[]): string {
    const index = this.width;
    this.width += 2;
    const fields = demand === true ? undefined : [];
    slots.push({ name, index, fields });
    const whole = this.#value(fields ? { ...shape, members: undefined } : shape, MISFIT);
    const pruned = fields && `if (b[p] === 123) ${this.object(shape.members ?? [], MISFIT, demand, fields)}else `;
    return `spans[at + ${index}] = p;\n${pruned ?? ""}${whole}spans[at + ${index + 1}] = p;\n`;
  }

  /** Any value: those of the shape by code of their own, and the rest by a call. */
  #value({ kinds, members, items }: Shape, fail: string): string {
    const [label, start] = [`value${this.#labels}`, `start${this.#labels++}`];
    const [unusual, done] = [`break usual${label}`, `break ${label};`];
    const ways: string[] = [];
    if (kinds.has("string")) {
      const escaped = `if ((p = afterEscape(b, p)) < 0) ${fail};`;
      ways.push(`if (b[p] === 34) for (p++; ; ) {\n${TO_STRING_END}if (b[p] === 34) { p++; ${done} }\n${escaped}\n}`);
    }
    if (kinds.has("number")) {
      ways.push(`if ((c = b[p]) >= 48 && c <= 57) {
if (c === 48) c = b[++p]; else ${DIGITS}
if (c === 46) { c = b[++p]; if (c < 48 || c > 57) ${fail}; ${DIGITS} }
if ((c | 32) === 101) ${unusual};
${done}\n}`);
    }
    for (const word of ["null", "true", "false"] as const) {
      if (kinds.has(word)) ways.push(`if (${isAt(word)}) { p += ${word.length}; ${done} }`);
    }
    if (members) ways.push(`if (b[p] === 123) {\n${this.object(members, unusual)}${done}\n}`);
    if (items) {
      ways.push(`if (b[p] === 91) {
if (b[++p] !== 93) for (;;) {\n${this.#value(items, unusual)}if (b[p] === 93) break;\n${expecting(this.#spacing.comma, unusual)}}
p++; ${done}\n}`);
    }
    return `${label}: {\nconst ${start} = p;\nusual${label}: {\n${ways.join("\n")}\n}
if ((p = afterValue(b, ${start}, 0, words)) < 0) ${fail};\n}\n`;
  }
}

function scannerFor(members: readonly Member[], spacing: Spacing, demand: Demand, isStrict: boolean): Scanner {
  const code = new ScannerCode(spacing);
  const fields: Slot[] = [];
  const record = code.object(members, MISFIT, demand, fields);
  const { width } = code;
  const reset = Array.from({ length: width / 2 }, (_, slot) => `spans[at + ${slot * 2}] = ${ABSENT};\n`).join("");
  const words = isStrict ? JSON_WORDS : WORDS_WITH_PYTHONS;
  return { fields, width, scan: compileScan(reset + record, width, { afterEscape, afterValue, words }) };
}

export const JSON_SPELLING: Spelling = {
  isTyped: true,
  quote: 34,
  marks: [92],
  separator: 44,
  parseValues: (text) => parseJson(`[${text.slice(0, -1)}]`) as unknown[],
};

export function lineEnd(bytes: Buffer, start: number): number {
  let end = start;
  while (end < bytes.length && bytes[end] !== LF && bytes[end] !== CR) end++;
  return end;
}

/** With `isStrict`, its scanners do not accept `NaN` and `Infinity`. */
export function jsonLearner(demand: Demand, isStrict: boolean): Learner {
  const shapes = new ShapeLearner();
  let lastLine = "";
  return {
    learn(record, line) {
      if (line[0] !== "{") return;
      shapes.learn(record, line, demand);
      if (lastLine === "" || line.includes(",")) lastLine = line;
    },
    scanner: () => shapes.root.members && scannerFor(shapes.root.members, spacingOf(lastLine), demand, isStrict),
  };
}
