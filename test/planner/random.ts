import { seededRandom } from "@hibana/task";

export function randomOf(seed) {
  const next = seededRandom(seed, 0);
  const below = (count) => Math.floor(next() * count);
  const pick = (items) => items[below(items.length)];
  return { below, pick, chance: (share) => next() < share, any: (...makers) => pick(makers)() };
}
