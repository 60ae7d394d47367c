function editDistance(from: string, to: string): number {
  let previous = Array.from({ length: to.length + 1 }, (_, index) => index);
  for (let i = 0; i < from.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < to.length; j++) {
      row.push(Math.min(row[j] + 1, previous[j + 1] + 1, previous[j] + (from[i] === to[j] ? 0 : 1)));
    }
    previous = row;
  }
  return previous[to.length];
}

/** ` Did you mean "x"?` for the nearest candidate, or nothing when none is near. */
export function didYouMean(typed: string, candidates: Iterable<string>): string {
  const word = typed.slice(0, 200).toLowerCase();
  let best = "";
  let bestDistance = Math.max(2, word.length / 2.5) + 1;
  for (const candidate of candidates) {
    const lower = candidate.toLowerCase();
    const distance = lower.endsWith(`.${word}`) ? 1 : editDistance(word, lower);
    if (distance < bestDistance) [best, bestDistance] = [candidate, distance];
  }
  return best && ` Did you mean "${best}"?`;
}
