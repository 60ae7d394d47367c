import { errorClassIdOf, prototypeOf, UnshippableError } from "@hibana/closure";
import { decodeValue, encodeValue, preview } from "@hibana/records";
import { orElse } from "@hibana/runtime";
import type { ErrorReport } from "../contract/messages.ts";
import { BlockLost } from "../failures.ts";

interface Details {
  /** Present when what was thrown was not an error. */
  readonly thrown?: unknown;
  readonly classId?: string | undefined;
  readonly fields?: Readonly<Record<string, unknown>>;
  /** Fields that are errors themselves, such as `cause`. */
  readonly errors?: Readonly<Record<string, ErrorReport>>;
  /** The members of an `AggregateError`. */
  readonly members?: readonly ErrorReport[] | undefined;
}

const MAX_CAUSES = 8;

/** An error is worth reporting even if a part of it cannot travel. */
function portable(value: unknown): unknown {
  return orElse(() => decodeValue(encodeValue(value)), preview(value));
}

export function reportError(thrown: unknown, depth = 0): ErrorReport {
  if (!(thrown instanceof Error)) {
    const message = typeof thrown === "string" ? thrown : preview(thrown);
    return { name: "Error", message, stack: "", details: encodeValue({ thrown: portable(thrown) }) };
  }
  const fields: Record<string, unknown> = {};
  const errors: Record<string, ErrorReport> = {};
  const own = Object.entries(thrown);
  if (Object.hasOwn(thrown, "cause")) own.push(["cause", thrown.cause]);
  for (const [name, value] of own) {
    if (!(value instanceof Error)) fields[name] = portable(value);
    else if (depth < MAX_CAUSES) errors[name] = reportError(value, depth + 1);
  }
  const hasMembers = thrown instanceof AggregateError && Array.isArray(thrown.errors) && depth < MAX_CAUSES;
  const members = hasMembers ? thrown.errors.map((member) => reportError(member, depth + 1)) : undefined;
  const classId = orElse(() => errorClassIdOf(Object.getPrototypeOf(thrown)));
  const details = encodeValue({ classId, fields, errors, members } satisfies Details);
  const { name, message, stack } = thrown;
  const fault =
    thrown instanceof BlockLost ? "blockLost" : thrown instanceof UnshippableError ? "unshippable" : undefined;
  return { name: String(name), message: String(message), stack: String(stack ?? ""), fault, details };
}

const builtIn = [TypeError, RangeError, SyntaxError, ReferenceError, URIError, EvalError];

/** What was thrown, with its class, fields and stack. */
export function reviveError({ name, message, stack, details }: ErrorReport): unknown {
  const decoded = (details ? orElse(() => decodeValue(details), {}) : {}) as Details;
  if ("thrown" in decoded) return decoded.thrown;
  const { classId, fields = {}, errors = {}, members } = decoded;
  const error = members
    ? new AggregateError(members.map(reviveError), message)
    : new (builtIn.find((type) => type.name === name) ?? Error)(message);
  const prototype = classId && orElse(() => prototypeOf(classId), Error.prototype);
  if (prototype) Object.setPrototypeOf(error, prototype);
  const define = (key: string, value: unknown, enumerable: boolean): unknown =>
    Object.defineProperty(error, key, { value, enumerable, writable: true, configurable: true });
  define("name", name, false);
  define("stack", stack || `${name}: ${message}`, false);
  for (const [key, value] of Object.entries(fields)) define(key, value, true);
  for (const [key, report] of Object.entries(errors)) define(key, reviveError(report), key !== "cause");
  return error;
}
