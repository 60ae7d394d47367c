import { Config, ConfigError, type Settings } from "@hibana/core";
import * as Effect from "effect/Effect";

const DEFAULT_EXECUTORS = 2;

export interface ExecutorSettings {
  readonly env: Readonly<Record<string, string>>;
  readonly maxCores: number | undefined;
  readonly maxExecutors: number | undefined;
  readonly executorCores: number | undefined;
  readonly executorMemoryBytes: number;
}

export function executorSettings(config: Settings): ExecutorSettings {
  return {
    env: config.family("executorEnv.*"),
    maxCores: config.get("cores.max"),
    maxExecutors: config.get("dynamicAllocation.enabled") ? undefined : config.get("executor.instances"),
    executorCores: config.get("executor.cores"),
    executorMemoryBytes: config.get("executor.memory"),
  };
}

/** Says so if not even one executor is within the application's cap. */
export function whyOverCap(executorCores: number, maxCores = Infinity, key = "executor.cores"): string | undefined {
  if (executorCores <= maxCores) return undefined;
  return `"${key}" is ${executorCores}, but the application may have only ${maxCores} in all. Raise "cores.max".`;
}

/** The target under dynamic allocation, until the scheduler has set one. */
export function initialExecutors(config: Settings): number | undefined {
  if (!config.get("dynamicAllocation.enabled")) return undefined;
  return config.get("dynamicAllocation.initialExecutors");
}

/** For a manager whose executors all have one size: how many to have, given the scheduler's target if it sets one. */
export const executorTarget: Effect.Effect<(dynamic: number | undefined) => number, ConfigError, Config> =
  Effect.flatMap(Config, (config) => {
    const { maxCores, maxExecutors, executorCores = 1 } = executorSettings(config);
    const overCap = whyOverCap(executorCores, maxCores);
    if (overCap) return new ConfigError({ message: overCap });
    const cap = Math.floor((maxCores ?? Infinity) / executorCores);
    const fixed = maxExecutors ?? (maxCores === undefined ? DEFAULT_EXECUTORS : cap);
    return Effect.succeed((dynamic: number | undefined) => Math.min(cap, dynamic ?? fixed));
  });
