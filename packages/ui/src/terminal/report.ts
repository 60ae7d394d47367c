import { cutLine, describeError, type EventError, type HibanaError, userLine } from "@hibana/core";
import { plural, printable } from "../format.ts";
import { sourceReader } from "../model/sources.ts";

const MAX_FRAMES = 5;
const MAX_LINE = 200;
const MESSAGE = { firstLines: 16, lastLines: 4, width: 1000 };
/** Bun quotes the call that failed, as the closure transform left it. */
const QUOTED_CALL = / \(In '.*__hibana.*\)$/s;
const TAGS: ReadonlySet<unknown> = new Set<HibanaError["_tag"]>([
  ...(["ConfigError", "UsageError", "CaptureError", "FileError"] as const),
  ...(["TaskFailedError", "JobAbortedError", "JobCancelledError", "ClusterError"] as const),
]);

export function isHibanaError(error: unknown): error is HibanaError {
  return error instanceof Error && TAGS.has(Reflect.get(error, "_tag"));
}

/** An error may quote a whole document. The last lines are the engine's, and say where it happened. */
function abridged(message: string): string {
  const lines = message.split("\n").map((line) => cutLine(line, MESSAGE.width));
  const spare = lines.length - MESSAGE.firstLines - MESSAGE.lastLines;
  if (spare > 1) lines.splice(MESSAGE.firstLines, spare, `… and ${plural(spare, "more line")}`);
  return lines.join("\n");
}

/** The user's own frames, each with its code. */
function framesOf({ stack = "" }: EventError): string[] {
  const sourceAt = sourceReader();
  const sites = new Set(stack.split("\n").flatMap((frame) => userLine(frame) ?? []));
  return [...sites]
    .slice(0, MAX_FRAMES)
    .map((site) => cutLine(`    at ${site}  ${sourceAt(site)}`.trimEnd(), MAX_LINE));
}

export function headline({ name, message }: EventError): string {
  return [name, message].filter(Boolean).join(": ");
}

function detailsOf(error: EventError | undefined): string[] {
  if (!error) return [];
  const { fields = {}, cause } = error;
  const lines = [...Object.entries(fields).map(([key, value]) => `    ${key}: ${value}`), ...framesOf(error)];
  return cause ? [...lines, `Caused by ${abridged(headline(cause))}`, ...detailsOf(cause)] : lines;
}

/** What went wrong and at which of the user's lines, with none of the engine's frames. */
export function reportOf(error: EventError): string {
  if (!TAGS.has(error.name))
    return printable([abridged(headline(error).replace(QUOTED_CALL, "")), ...detailsOf(error)].join("\n"));
  const stage = error.name === "TaskFailedError" ? ` in stage ${error.fields?.stageId}` : "";
  const lines = [`${error.name}${stage}: ${abridged(error.message)}`, ...detailsOf(error.cause)];
  // A task's message names the action already.
  return printable((stage ? lines : [...new Set([...lines, ...framesOf(error)])]).join("\n"));
}

export function failureReport(thrown: unknown): string {
  return reportOf(describeError(thrown));
}
