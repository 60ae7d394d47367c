import { orElse } from "@hibana/runtime";
import type { EventError } from "./events.ts";

const MAX_CAUSES = 3;
const MAX_FIELDS = 5;
const MAX_VALUE = 200;

function brief(value: unknown): string {
  const text = process.getBuiltinModule("node:util").inspect(value, { breakLength: Infinity, depth: 1 });
  return text.length > MAX_VALUE ? `${text.slice(0, MAX_VALUE - 1)}…` : text;
}

/** What was thrown, as plain data. Its own getters may throw, and this must not. */
export function describeError(thrown: unknown, depth = 0): EventError {
  return orElse(() => describe(thrown, depth), { name: "Error", message: "(it cannot be shown)" });
}

function describe(thrown: unknown, depth: number): EventError {
  if (!(thrown instanceof Error)) return { name: "", message: brief(thrown) };
  const { name, message, stack, cause } = thrown;
  const own = Object.entries(thrown).filter(([key]) => !/^(cause|name|message|stack|_tag)$/.test(key));
  const fields = own.slice(0, MAX_FIELDS).map(([key, value]) => [key, brief(value)]);
  return {
    name: String(name),
    message: String(message),
    stack: stack && String(stack),
    fields: fields.length > 0 ? Object.fromEntries(fields) : undefined,
    cause: cause === undefined || depth > MAX_CAUSES ? undefined : describeError(cause, depth + 1),
  };
}
