import type { PluginRef } from "@hibana/task";
import type { Setting } from "./setting.ts";

export const EXECUTOR_PLUGIN_NAMES = ["shuffleManager", "memoryStore", "diskStore", "offHeapStore"] as const;

/**
 * The plugins that run on each executor. A Layer cannot travel to another process, so each names an export: a Layer, or
 * a function from its `options` to one.
 */
export type ExecutorPlugins = { readonly [Name in (typeof EXECUTOR_PLUGIN_NAMES)[number]]?: PluginRef | undefined };

export function isPluginRef(value: unknown): value is PluginRef {
  const ref = Object(value);
  return typeof ref.export === "string" && typeof ref.module === "string" && /^(file:|@hibana\/)/.test(ref.module);
}

export const executorPlugins: Setting<ExecutorPlugins> = {
  doc: "How `plugins` tells executors of a shuffle manager and of stores. Set them there.",
  expects: "an object that gives `{ module, export }` for each plugin",
  fallback: {},
  // Their options may hold credentials.
  secret: true,
  parse: (input) =>
    typeof input === "object" && input !== null && Object.values(input).every(isPluginRef) ? input : undefined,
};
