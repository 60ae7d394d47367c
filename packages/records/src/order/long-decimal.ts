/** As a sort key, a decimal number with more digits than a double has. */
export class LongDecimal {
  /** The double that it rounds to. */
  readonly nearest: number;
  /** As `toExponential` writes it. */
  readonly text: string;

  constructor(text: string) {
    this.nearest = Number(text);
    this.text = text;
  }
}

/** Takes the result of `toExponential`. Most decimals are exactly what a double prints as, and are ordered as that. */
export function decimalOrder(text: string): number | LongDecimal {
  const nearest = Number(text);
  return nearest.toExponential() === text ? nearest : new LongDecimal(text);
}

type Numeric = number | bigint | LongDecimal;

function partsOf(value: Numeric): { sign: number; exponent: number; digits: string } {
  if (value === Infinity || value === -Infinity) return { sign: Math.sign(value), exponent: Infinity, digits: "" };
  const text = typeof value === "object" ? value.text : typeof value === "number" ? value.toExponential() : `${value}`;
  const [mantissa, exponent] = text.split("e");
  const digits = mantissa.replace(/\D/g, "");
  const sign = digits === "0" ? 0 : text.startsWith("-") ? -1 : 1;
  return { sign, exponent: Number(exponent ?? digits.length - 1), digits: digits.replace(/0+$/, "") };
}

/** For two numbers that round to the same double. */
export function compareDigits(first: Numeric, second: Numeric): number {
  const [a, b] = [partsOf(first), partsOf(second)];
  if (a.sign !== b.sign) return a.sign - b.sign;
  if (a.exponent !== b.exponent) return a.exponent < b.exponent ? -a.sign : a.sign;
  return a.digits === b.digits ? 0 : a.digits < b.digits ? -a.sign : a.sign;
}
