import type { Edits } from "./edits.ts";

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

function vlq(number: number): string {
  let text = "";
  for (let rest = number < 0 ? (-number << 1) | 1 : number << 1; rest > 0 || text === ""; rest >>>= 5) {
    text += DIGITS[(rest & 31) | (rest > 31 ? 32 : 0)];
  }
  return text;
}

/** The `mappings` of a source map, for passes that only insert and add no line. What they insert maps to nothing. */
export function mappingsOf(passes: readonly Edits[], result: string): string {
  const [{ source }] = passes;
  const tokens = Array.from(source.matchAll(/\w+|\S|\n/g));
  const starts = passes.reduce(
    (positions, pass) => pass.shifted(positions),
    tokens.map(({ index }) => index),
  );
  const lines: string[][] = [[]];
  let [lineStart, resultLineStart, lastLine, lastColumn, lastResultColumn] = [0, 0, 0, 0, 0];
  const advance = (position: number): string => {
    const step = position - resultLineStart - lastResultColumn;
    lastResultColumn += step;
    return vlq(step);
  };
  tokens.forEach(({ 0: token, index }, i) => {
    if (token === "\n") {
      lines.push([]);
      [lineStart, resultLineStart, lastResultColumn] = [index + 1, starts[i] + 1, 0];
      return;
    }
    const [line, column, end] = [lines.length - 1, index - lineStart, starts[i] + token.length];
    lines[line].push(`${advance(starts[i])}A${vlq(line - lastLine)}${vlq(column - lastColumn)}`);
    [lastLine, lastColumn] = [line, column];
    const isFollowedByInsertion =
      (starts[i + 1] ?? result.length) - starts[i] > (tokens[i + 1]?.index ?? source.length) - index;
    if (isFollowedByInsertion) lines[line].push(advance(end));
  });
  return lines.map((segments) => segments.join()).join(";");
}
