/** One record's text, and the line where it begins. */
export interface Document {
  readonly text: string;
  readonly line: number;
}

const [LF, CR, SPACE, QUOTE, COMMA, BACKSLASH] = [10, 13, 32, 34, 44, 92];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [91, 93, 123, 125];

export const isComment = (text: string): boolean => text[0] === "/" || text[0] === "#";

/** Cuts JSON text into its documents, and a document that is an array into its items. It only follows the nesting. */
export class DocumentCutter {
  readonly #lost: (line: number, problem: string) => Error;
  #line = 1;
  #previous = 0;
  /** Within a document, or an item. */
  #depth = 0;
  #isInString = false;
  /** Outside all documents, a comment is one bad record, so that a number in it is not taken for a good one. */
  #isInComment = false;
  #isEscaped = false;
  /** Where the top-level array began, while it is open. */
  #arrayLine = 0;
  #isAfterComma = false;
  /** Where the record under way began, if there is one. */
  #recordLine = 0;
  #begun = "";

  /** `lost` makes the error for damage after which no record's start is known. */
  constructor(lost: (line: number, problem: string) => Error) {
    this.#lost = lost;
  }

  get unfinished(): Document {
    return { text: this.#begun, line: this.#recordLine };
  }

  /** The records that end in this piece of the text. */
  cut(text: string): Document[] {
    const found: Document[] = [];
    let start = 0;
    const finish = (end: number): void => {
      found.push({
        text: this.#recordLine ? this.#begun + text.slice(start, end) : "",
        line: this.#recordLine || this.#line,
      });
      this.#begun = "";
      this.#recordLine = 0;
    };
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (this.#isInString) {
        if (code === LF || code === CR) throw this.#lost(this.#line, "a string is not closed on its line");
        this.#isInString = this.#isEscaped || code !== QUOTE;
        this.#isEscaped = !this.#isEscaped && code === BACKSLASH;
        continue;
      }
      this.#isInComment &&= code !== LF && code !== CR;
      if (this.#isInComment) continue;
      if (code === CR || (code === LF && this.#previous !== CR)) this.#line++;
      this.#previous = code;
      const isSpace = code === SPACE || code === LF || code === CR || code === 9;
      const opens = code === OPEN_ARRAY || code === OPEN_OBJECT;
      const closes = code === CLOSE_ARRAY || code === CLOSE_OBJECT;
      if (this.#depth === 0) {
        if (this.#arrayLine && (code === COMMA || code === CLOSE_ARRAY)) {
          if (this.#recordLine || this.#isAfterComma || code === COMMA) finish(at);
          this.#isAfterComma = code === COMMA;
          if (code === CLOSE_ARRAY) this.#arrayLine = 0;
          continue;
        }
        if (closes) throw this.#lost(this.#line, `"${text[at]}" closes nothing`);
        if (!this.#arrayLine && this.#recordLine && (isSpace || opens || code === QUOTE)) finish(at);
        if (!this.#arrayLine && code === OPEN_ARRAY) this.#arrayLine = this.#line;
        else if (!isSpace && !this.#recordLine) [this.#recordLine, start] = [this.#line, at];
        if (!this.#recordLine) continue;
        this.#isInComment = !this.#arrayLine && isComment(text[at]);
      }
      if (code === QUOTE) this.#isInString = true;
      else if (opens) this.#depth++;
      else if (closes && --this.#depth === 0 && !this.#arrayLine) finish(at + 1);
    }
    if (this.#recordLine) this.#begun += text.slice(start);
    return found;
  }

  end(): Document[] {
    if (this.#depth === 0 && !this.#isInString && !this.#arrayLine) return this.cut("\n");
    const isInRecord = this.#depth > 0 || this.#isInString;
    throw this.#lost(
      isInRecord ? this.#recordLine : this.#arrayLine,
      `the ${isInRecord ? "value" : "array"} that begins here is never closed, so the file is cut short or damaged`,
    );
  }
}
