import { bun } from "./bun.ts";
import { deno } from "./deno.ts";
import { node } from "./node.ts";
import type { Runtime } from "./runtime.ts";

// By their keys in `process.versions`. All of them claim a version of Node.js too, so that one is the last resort.
export const runtime: Runtime = Object.entries({ bun, deno }).find(([name]) => name in process.versions)?.[1] ?? node;
