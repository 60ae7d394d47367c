import { tmpdir } from "node:os";
import { basename } from "node:path";
import type { Settings } from "./config/config.ts";
import { executorPlugins } from "./config/executor-plugins.ts";
import { machineMemoryBytes } from "./config/machine.ts";
import { declareSettings, derived, duration, flag, integer, sameAs, size, text, unset } from "./config/setting.ts";

const isLocal = (settings: Settings): boolean => /^local($|\[)/.test(settings.get("master"));

function executorMemory(settings: Settings): string {
  if (isLocal(settings)) return `${Math.floor(machineMemoryBytes() / 2 / settings.get("local.executors") / 2 ** 20)}m`;
  const workerMebibytes = Number(/^local-cluster\[.*,\s*([1-9]\d*)\s*\]$/.exec(settings.get("master"))?.[1]);
  return workerMebibytes < 1024 ? `${workerMebibytes}m` : "1g";
}

/** Those that core reads, or that several packages share. */
export const coreSettings = declareSettings({
  master: text("local[*]", "Where the application runs."),
  "app.name": text(
    derived("the script's file name", () => basename(process.argv[1] ?? "hibana")),
    "The application's name.",
  ),
  "default.parallelism": integer(
    unset("the executors' cores"),
    "Partitions when none are given. Until it is set, a shuffle keeps as many as its largest input has.",
    1,
  ),
  "driver.maxResultSize": size("1g", "The most that one action may bring to the driver. 0 means no limit."),
  "optimizer.enabled": flag(true, "Read and shuffle only what a job uses, and adapt its stages to the data."),
  "optimizer.joinFilterSize": size("8m", "A join's side that looks this large drops rows that the other cannot match."),
  "optimizer.textScanSize": size(
    "8m",
    "Text files this large in all have their lines split and parsed as bytes. At 0, the smallest tables are scanned as large ones are.",
  ),
  "optimizer.adaptSize": size("256k", "Stages are adapted only after a shuffle whose input looks this large."),
  "optimizer.broadcastSize": size(
    derived("16m, or a 64th of executor.memory if less", (settings): number =>
      Math.min(16 << 20, Math.floor(settings.get("executor.memory") / 64)),
    ),
    "A join's small side is broadcast if it measures at most this.",
  ),
  "local.dir": text(derived("the system's temporary folder", tmpdir), "Where shuffle and spill files go."),
  "executor.memory": size(
    derived(
      "half of the machine's or cgroup's memory, shared by local.executors; 1g on a cluster, or a local-cluster[…] worker's memory if less",
      executorMemory,
    ),
    "Each executor's budget for cache and execution.",
    "1m",
  ),
  "cleaner.referenceTracking.cleanCheckpoints": flag(false, "Remove a checkpoint once its dataset is unreachable."),
  "local.executors": integer(1, "Executors in local mode, each with the master's cores and its own pretend host.", 1),
  "stage.maxConsecutiveAttempts": integer(4, "Attempts in a row that a stage may lose to missing shuffle output.", 1),
  "dynamicAllocation.enabled": flag(false, "Ask for executors while tasks wait, and release idle ones."),
  "dynamicAllocation.minExecutors": integer(0, "The fewest executors to keep."),
  "dynamicAllocation.initialExecutors": integer(sameAs("dynamicAllocation.minExecutors"), "Executors to start with."),
  "dynamicAllocation.maxExecutors": integer(unset("no limit"), "The most executors to ask for.", 1),
  "dynamicAllocation.schedulerBacklogTimeout": duration("1s", "How long tasks wait before each request for more."),
  "dynamicAllocation.executorIdleTimeout": duration("60s", "How long an executor idles before it is released."),
  "dynamicAllocation.cachedExecutorIdleTimeout": duration(
    unset("no limit"),
    "How long an executor with cached partitions idles before it is released.",
  ),
  "shuffle.service.enabled": flag(
    derived("true on a cluster, false in local mode", (settings): boolean => !isLocal(settings)),
    "Put all map output on disk, where it can be served after its executor dies.",
  ),
  "executor.plugins": executorPlugins,
});

declare global {
  interface HibanaSettings {
    core: typeof coreSettings;
  }
}
