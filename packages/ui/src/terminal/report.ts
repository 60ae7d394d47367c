import { inspect } from "node:util";
import { type HibanaError, TaskFailedError, userLine } from "@hibana/core";
import { plural, printable, shorten } from "../format.ts";
import { sourceReader } from "../model/sources.ts";

const MAX_FRAMES = 5;
const MAX_CAUSES = 3;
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
  const lines = message.split("\n").map((line) => shorten(line, MESSAGE.width));
  const spare = lines.length - MESSAGE.firstLines - MESSAGE.lastLines;
  if (spare > 1) lines.splice(MESSAGE.firstLines, spare, `… and ${plural(spare, "more line")}`);
  return lines.join("\n");
}

/** The user's own frames, each with its code. */
function framesOf({ stack = "" }: Error): string[] {
  const sourceAt = sourceReader();
  const sites = new Set(stack.split("\n").flatMap((frame) => userLine(frame) ?? []));
  return [...sites]
    .slice(0, MAX_FRAMES)
    .map((site) => shorten(`    at ${site}  ${sourceAt(site)}`.trimEnd(), MAX_LINE));
}

function detailsOf(error: unknown, depth = 0): string[] {
  if (!(error instanceof Error)) return [];
  const brief = (value: unknown): string => shorten(inspect(value, { breakLength: Infinity, depth: 1 }), MAX_LINE);
  const fields = Object.entries(error).filter(([key]) => key !== "cause" && key !== "name");
  const lines = [
    ...fields.slice(0, MAX_FRAMES).map(([key, value]) => `    ${key}: ${brief(value)}`),
    ...framesOf(error),
  ];
  const { cause } = error;
  if (cause === undefined || depth === MAX_CAUSES) return lines;
  return [
    ...lines,
    `Caused by ${cause instanceof Error ? abridged(String(cause)) : brief(cause)}`,
    ...detailsOf(cause, depth + 1),
  ];
}

/** What went wrong and at which of the user's lines, with none of the engine's frames. */
export function failureReport(error: Error): string {
  if (!isHibanaError(error)) return printable([String(error).replace(QUOTED_CALL, ""), ...detailsOf(error)].join("\n"));
  const stage = error instanceof TaskFailedError ? ` in stage ${error.stageId}` : "";
  const lines = [`${error._tag}${stage}: ${abridged(error.message)}`, ...detailsOf(error.cause)];
  // A task's message names the action already.
  return printable((stage ? lines : [...new Set([...lines, ...framesOf(error)])]).join("\n"));
}
