/** Gives its argument as `this`, so that a subclass adds its private fields to an object that exists already. */
class Existing {
  constructor(target: object) {
    // biome-ignore lint/correctness/noConstructorReturn: that is its purpose
    return target;
  }
}

/** Private fields leave the `Date` an ordinary one to every other reader, and cost far less than a `WeakMap`. */
class FurtherDigits extends Existing {
  readonly #millis: number;
  readonly #nanos: number;

  constructor(date: Date, nanos: number) {
    super(date);
    this.#millis = date.getTime();
    this.#nanos = nanos;
  }

  static of(date: Date): number {
    return #nanos in date && date.#millis === date.getTime() ? date.#nanos : 0;
  }
}

/** A `Date` that also remembers the `nanos`, from 0 to 999,999, that follow its millisecond. */
export function preciseDate(millis: number, nanos: number): Date {
  const date = new Date(millis);
  if (nanos === 0) return date;
  if (!(Number.isInteger(nanos) && nanos > 0 && nanos < 1e6)) {
    throw new RangeError(`The nanoseconds past a millisecond must be a whole number from 0 to 999999, not ${nanos}`);
  }
  new FurtherDigits(date, nanos);
  return date;
}

/** The nanoseconds past a date's millisecond: 0 for an ordinary date, and for one that was set to another time. */
export function nanosOf(date: Date): number {
  return FurtherDigits.of(date);
}
