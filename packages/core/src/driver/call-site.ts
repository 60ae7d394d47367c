import { relative } from "node:path";
import { fileURLToPath } from "node:url";
import { BoundedMap, cached } from "@hibana/runtime";

const PACKAGES = fileURLToPath(new URL("../../../", import.meta.url));
const FRAME = /^\s*at (?:.*\()?(?:file:\/\/)?((?:\/|[A-Za-z]:\\).*?):(\d+)(?::\d+)?\)?$/;

/** An operator that is built from others is more than the default 10 frames from its caller. */
const MAX_FRAMES = 16;

/** By stack, since a loop makes the same calls again and again. */
const callSites = new BoundedMap<string, string>(256);

function isEngine(path: string): boolean {
  const isOwn = path.startsWith(PACKAGES) && /^[^\\/]+[\\/]src[\\/]/.test(path.slice(PACKAGES.length));
  return isOwn || /[\\/]node_modules[\\/]/.test(path);
}

/** The first `file:line` of a stack that is in the user's own code. */
export function userLine(stack: string | undefined): string | undefined {
  for (const line of (stack ?? "").split("\n")) {
    const [, path, number] = FRAME.exec(line) ?? [];
    if (path === undefined || isEngine(path)) continue;
    const near = relative(process.cwd(), path);
    return `${near.startsWith("..") ? path : near}:${number}`;
  }
  return undefined;
}

export function callSite(): string {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = MAX_FRAMES;
  const { stack = "" } = new Error();
  Error.stackTraceLimit = limit;
  return cached(callSites, stack, () => userLine(stack) ?? "an unknown line");
}
