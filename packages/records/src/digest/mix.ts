/** Takes one more word into a digest. For any digest, different words give different results. */
export function absorb(digest: number, word: number): number {
  const mixed = Math.imul(digest ^ word, 0x9e3779b1);
  return mixed ^ (mixed >>> 15);
}

const float = new Float64Array(1);
const floatWords = new Int32Array(float.buffer);
const NUMBER = 0x1b873593;

export function digestInteger(value: number): number {
  return absorb(NUMBER, value);
}

export function digestNumber(value: number): number {
  if ((value | 0) === value && (value !== 0 || 1 / value > 0)) return digestInteger(value);
  if (Number.isNaN(value)) return NUMBER;
  float[0] = value;
  return absorb(absorb(~NUMBER, floatWords[0]), floatWords[1]);
}
