/** Every finite double is a whole number of 2 ** -1074. */
const SCALE = 1074n;
const float = new Float64Array(1);
const floatBits = new BigUint64Array(float.buffer);

/** A total that is rounded only when it is read. It is plain data, so that a task can return it. */
export interface ExactSum {
  /** The finite terms, in units of 2 ** -1074. */
  readonly scaled: bigint;
  /** The terms that are infinite or `NaN`. */
  readonly rest: number;
  readonly hasBigints: boolean;
  readonly hasFractions: boolean;
}

export const noSum: ExactSum = { scaled: 0n, rest: 0, hasBigints: false, hasFractions: false };

function scale(value: number): bigint {
  float[0] = Math.abs(value);
  const exponent = floatBits[0] >> 52n;
  const fraction = BigInt.asUintN(52, floatBits[0]);
  const scaled = exponent === 0n ? fraction : (fraction | (1n << 52n)) << (exponent - 1n);
  return value < 0 ? -scaled : scaled;
}

function unscale(scaled: bigint): number {
  if (scaled < 0n) return -unscale(-scaled);
  const dropped = Math.max(0, scaled.toString(16).length * 4 - 64);
  const kept = scaled >> BigInt(dropped);
  // The last bit says that something was dropped, which breaks a tie in rounding.
  const top = Number(kept << BigInt(dropped) === scaled ? kept : kept | 1n);
  const exponent = dropped - Number(SCALE);
  return top * 2 ** (exponent >> 1) * 2 ** (exponent - (exponent >> 1));
}

export function addSums(a: ExactSum, b: ExactSum): ExactSum {
  return {
    scaled: a.scaled + b.scaled,
    rest: a.rest + b.rest,
    hasBigints: a.hasBigints || b.hasBigints,
    hasFractions: a.hasFractions || b.hasFractions,
  };
}

export function sumOfBigint(value: bigint): ExactSum {
  return { ...noSum, scaled: value << SCALE, hasBigints: true };
}

/** Keeps what each addition rounds away. Terms so large that whole units of that could be lost are added one by one. */
export function sumOfNumbers(numbers: ArrayLike<number>, length: number): ExactSum {
  let sum = 0;
  let lost = 0;
  let largest = 0;
  let hasFractions = false;
  for (let i = 0; i < length && !hasFractions; i++) hasFractions = Math.floor(numbers[i]) !== numbers[i];
  for (let i = 0; i < length; i++) {
    const term = numbers[i];
    const next = sum + term;
    const taken = next - sum;
    lost += sum - (next - taken) + (term - taken);
    sum = next;
    if (Math.abs(lost) > largest) largest = Math.abs(lost);
  }
  if (Number.isFinite(sum + lost) && largest < 2 ** 52) {
    return { ...noSum, scaled: scale(sum) + scale(lost), hasFractions };
  }
  let { scaled, rest } = noSum;
  for (let i = 0; i < length; i++) {
    if (Number.isFinite(numbers[i])) scaled += scale(numbers[i]);
    else rest += numbers[i];
  }
  return { ...noSum, scaled, rest, hasFractions };
}

export function sumAsNumber({ scaled, rest }: ExactSum): number {
  return rest === 0 ? unscale(scaled) : rest;
}

/** A bigint if any term was one and all were whole. */
export function totalOf(sum: ExactSum): number | bigint {
  return sum.hasBigints && !sum.hasFractions && sum.rest === 0 ? sum.scaled >> SCALE : sumAsNumber(sum);
}

export function meanOf(sum: ExactSum, count: number): number {
  const total = sumAsNumber(sum);
  return Number.isFinite(total) || sum.rest !== 0 ? total / count : unscale(sum.scaled / BigInt(count));
}
