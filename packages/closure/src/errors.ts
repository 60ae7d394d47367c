/** A function or value cannot run in a task with the meaning that it has on the driver. */
export class UnshippableError extends Error {
  override name = "UnshippableError";
  readonly _tag = "UnshippableError";
  readonly variable: string;
  readonly reason: string;
  readonly remedy: string;

  constructor(details: { variable: string; reason: string; remedy: string }) {
    super(`${details.reason}. ${details.remedy}`);
    this.variable = details.variable;
    this.reason = details.reason;
    this.remedy = details.remedy;
  }
}

/** Thrown where the fault is known but the variable is not. `what` completes the sentence "`x` is …". */
export class Refusal extends Error {
  readonly what: string;
  readonly remedy: string;
  /** The error to give if no captured variable leads to the value. */
  readonly alone: UnshippableError | undefined;

  constructor(what: string, remedy: string, alone?: UnshippableError) {
    super(what);
    this.alone = alone;
    this.what = what;
    this.remedy = remedy;
  }
}

export const MAKE_IT_THERE = "Create it inside the callback, or once per thread with executorLocal(() => …).";

export function refusedCapture(
  place: string,
  variable: string,
  { what, remedy }: Pick<Refusal, "what" | "remedy">,
  path = variable,
): UnshippableError {
  const reason = `The function at ${place} uses \`${path}\`, which is ${what} and cannot be sent to a task`;
  return new UnshippableError({ variable, reason, remedy });
}

export function changedCapture(variable: string, deed: string): UnshippableError {
  return new UnshippableError({
    variable,
    reason: `${deed} the captured variable \`${variable}\`, but tasks work on copies, so the change would be lost`,
    remedy:
      "Use an accumulator (sc.accumulator) or an action such as reduce to gather results, " +
      "or executorLocal(() => …) for mutable state that each thread keeps.",
  });
}
