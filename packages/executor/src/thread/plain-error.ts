import { CommitDenied, type ErrorReport, FetchFailure, PermanentError } from "@hibana/task";

/** An error on its way to another thread or process. */
export interface PlainError extends ErrorReport {
  readonly fields: Readonly<Record<string, unknown>>;
}

/** The classes that decide a task's outcome, and so must survive the trip. */
const classes = new Map([PermanentError, FetchFailure, CommitDenied].map((type) => [type.name, type.prototype]));

export function toErrorReport(thrown: unknown): ErrorReport {
  if (thrown instanceof Error) return { name: thrown.name, message: thrown.message, stack: thrown.stack ?? "" };
  return { name: "Error", message: String(thrown), stack: "" };
}

export function toPlainError(thrown: unknown): PlainError {
  const own = thrown instanceof Error ? Object.entries(thrown) : [];
  const fields = own.filter(([key, value]) => key === "origin" || Object(value) !== value);
  return { ...toErrorReport(thrown), fields: Object.fromEntries(fields) };
}

export function fromPlainError({ name, message, fields }: PlainError): Error {
  const error = Object.assign(new Error(message), fields, { name });
  return Object.setPrototypeOf(error, classes.get(name) ?? Error.prototype);
}
