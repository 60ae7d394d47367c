import { type Conf, ConfigError, type Settings } from "@hibana/core";
import * as Effect from "effect/Effect";
import type { Room } from "../master/placement.ts";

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

/** The least that an executor has, and all that it has under a manager whose executors are of one size. */
export function executorSize(settings: { executorCores?: number; executorMemoryBytes: number }): Room {
  return { cores: settings.executorCores ?? 1, memoryBytes: settings.executorMemoryBytes };
}

/** Gives how many executors of one size to have, given the scheduler's target if it sets one. */
export function executorTarget(settings: ExecutorSettings): Effect.Effect<(dynamic?: number) => number, ConfigError> {
  const { maxCores, maxExecutors, executorCores = 1 } = settings;
  const overCap = whyOverCap(executorCores, maxCores);
  if (overCap) return new ConfigError({ message: overCap });
  const cap = Math.floor((maxCores ?? Infinity) / executorCores);
  const fixed = maxExecutors ?? (maxCores === undefined ? DEFAULT_EXECUTORS : cap);
  return Effect.succeed((dynamic = fixed) => Math.min(cap, dynamic));
}

/** What `executorTarget` goes by where nothing is set, as a provider's `defaults`. */
export function fixedSizeDefaults({ get }: Settings): Conf {
  const hasNoSize = get("cores.max") === undefined && !get("dynamicAllocation.enabled");
  return { "executor.cores": 1, "executor.instances": hasNoSize ? DEFAULT_EXECUTORS : undefined };
}
