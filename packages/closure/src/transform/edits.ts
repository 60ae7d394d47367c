interface Edit {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

/** Changes to a text that keep every line where it was. */
export class Edits {
  readonly source: string;
  private readonly edits: Edit[] = [];

  private readonly keepsColumns: boolean;

  constructor(source: string, keepsColumns = true) {
    this.keepsColumns = keepsColumns;
    this.source = source;
  }

  /** Insertions at one position appear in the order in which they were made. */
  insert(position: number, text: string): void {
    this.edits.push({ start: position, end: position, text });
  }

  /** Pads with blanks to keep the columns too, where it can. Edits within the range are dropped. */
  replace(start: number, end: number, text = ""): void {
    const blanks = this.source.slice(start, end).replace(/[^\r\n]/g, this.keepsColumns ? " " : "");
    const firstLineLength = /^ */.exec(blanks)?.[0].length ?? 0;
    this.edits.push({ start, end, text: text + blanks.slice(Math.min(text.length, firstLineLength)) });
  }

  /** For text that is within one line, and that the user did not write. */
  remove(start: number, end: number): void {
    this.edits.push({ start, end, text: "" });
  }

  /** For edits that only insert: where the characters at these ascending positions end up. */
  shifted(positions: readonly number[]): number[] {
    const edits = this.edits.toSorted((a, b) => a.start - b.start);
    let [next, added] = [0, 0];
    return positions.map((position) => {
      while (edits[next]?.start <= position) added += edits[next++].text.length;
      return position + added;
    });
  }

  apply(start = 0, end = this.source.length): string {
    const isInsertion = (edit: Edit): number => Number(edit.start === edit.end);
    this.edits.sort((a, b) => a.start - b.start || isInsertion(b) - isInsertion(a) || b.end - a.end);
    let text = "";
    let position = start;
    for (const edit of this.edits) {
      if (edit.start < position || edit.end > end) continue;
      text += this.source.slice(position, edit.start) + edit.text;
      position = edit.end;
    }
    return text + this.source.slice(position, end);
  }
}
