import { inspect } from "node:util";
import { type HibanaError, TaskFailedError, userLine } from "@hibana/core";
import { printable, shorten } from "../format.ts";
import { sourceReader } from "../model/sources.ts";

const MAX_FRAMES = 5;
const MAX_CAUSES = 3;
const MAX_LINE = 200;
const TAGS: ReadonlySet<unknown> = new Set<HibanaError["_tag"]>([
  ...(["ConfigError", "UsageError", "CaptureError", "FileError"] as const),
  ...(["TaskFailedError", "JobAbortedError", "JobCancelledError", "ClusterError"] as const),
]);

export function isHibanaError(error: unknown): error is HibanaError {
  return error instanceof Error && TAGS.has(Reflect.get(error, "_tag"));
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
  const fields = Object.entries(error).filter(([key]) => key !== "cause");
  const lines = [
    ...fields.slice(0, MAX_FRAMES).map(([key, value]) => `    ${key}: ${brief(value)}`),
    ...framesOf(error),
  ];
  const { cause } = error;
  if (cause === undefined || depth === MAX_CAUSES) return lines;
  return [...lines, `Caused by ${cause instanceof Error ? cause : brief(cause)}`, ...detailsOf(cause, depth + 1)];
}

/** What went wrong and at which of the user's lines, with none of the engine's frames. */
export function failureReport(error: Error): string {
  if (!isHibanaError(error)) return printable([String(error), ...detailsOf(error)].join("\n"));
  const stage = error instanceof TaskFailedError ? ` in stage ${error.stageId}` : "";
  const lines = [`${error._tag}${stage}: ${error.message}`, ...detailsOf(error.cause)];
  // A task's message names the action already.
  return printable((stage ? lines : [...new Set([...lines, ...framesOf(error)])]).join("\n"));
}

function onUncaught(error: unknown): void {
  if (!isHibanaError(error) || process.listenerCount("uncaughtException") > 0) return;
  console.error(failureReport(error));
  process.exit(1);
}

/** When one of Hibana's errors is about to end the process, prints the report in place of the runtime's dump. */
export function reportUncaughtFailures(): void {
  process.off("uncaughtExceptionMonitor", onUncaught).on("uncaughtExceptionMonitor", onUncaught);
}
