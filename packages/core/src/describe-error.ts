import { orElse } from "@hibana/runtime";
import { hidePasswords } from "./config/secrets.ts";
import type { EventError } from "./events.ts";

const MAX_CAUSES = 3;
const MAX_FIELDS = 5;
const MAX_VALUE = 200;
const MAX_LOGIN = 2000;

/** A URL that is cut before its `@` no longer tells where its password is, so that is hidden first. */
export function cutLine(text: string, width: number): string {
  return text.length > width ? `${hidePasswords(text.slice(0, width + MAX_LOGIN)).slice(0, width - 1)}…` : text;
}

function brief(value: unknown): string {
  const text = process.getBuiltinModule("node:util").inspect(value, { breakLength: Infinity, depth: 1 });
  return cutLine(text, MAX_VALUE);
}

/** What was thrown, as plain data. Its own getters may throw, and this must not. */
export function describeError(thrown: unknown, depth = 0): EventError {
  return orElse(() => describe(thrown, depth), { name: "Error", message: "(it cannot be shown)" });
}

/** The errors inside one whose own message says nothing, as from `Promise.any` or from a disposal that fails too. */
function gatheredIn(error: Error): unknown[] {
  if (error instanceof AggregateError && Array.isArray(error.errors)) return error.errors;
  return error.name === "SuppressedError" ? [Reflect.get(error, "suppressed"), Reflect.get(error, "error")] : [];
}

function describe(thrown: unknown, depth: number): EventError {
  if (!(thrown instanceof Error)) return { name: "", message: brief(thrown) };
  const { name, message, stack } = thrown;
  const [cause, ...others] = [thrown.cause, ...gatheredIn(thrown)].filter((inner) => inner !== undefined);
  const besides = others
    .slice(0, MAX_FIELDS)
    .map((other, index) => [`error ${index + 2}`, other instanceof Error ? String(other) : other]);
  const own = Object.entries(thrown).filter(([key]) => !/^(cause|name|message|stack|_tag)$/.test(key));
  const fields = [...own, ...besides].slice(0, MAX_FIELDS).map(([key, value]) => [key, brief(value)]);
  return {
    name: String(name),
    message: String(message),
    stack: stack && String(stack),
    fields: fields.length > 0 ? Object.fromEntries(fields) : undefined,
    cause: cause === undefined || depth > MAX_CAUSES ? undefined : describeError(cause, depth + 1),
  };
}
