import { hashKey, mixHash } from "@hibana/records";

/** Uniform numbers in [0, 1) from a seed and a stream number, the same on every runtime (the sfc32 generator). */
export function seededRandom(seed: number, stream: number): () => number {
  let a = hashKey(seed);
  let b = mixHash(stream + 1);
  let c = mixHash(a ^ b);
  let counter = 1;
  const next = (): number => {
    const result = (a + b + counter++) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + result) | 0;
    return (result >>> 0) / 2 ** 32;
  };
  for (let i = 0; i < 12; i++) next();
  return next;
}

/** `Math.exp(-mean)` underflows for a large mean, so that is drawn in parts. */
const MAX_POISSON_MEAN = 500;

export function poisson(random: () => number, mean: number): number {
  let count = 0;
  for (let left = mean; left > 0; left -= MAX_POISSON_MEAN) {
    const floor = Math.exp(-Math.min(left, MAX_POISSON_MEAN));
    for (let product = random(); product > floor; product *= random()) count++;
  }
  return count;
}
