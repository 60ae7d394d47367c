import type { PoolSpecs, SchedulingMode, Settings } from "@hibana/core";
import {
  decimal,
  declareSettings,
  derived,
  duration,
  flag,
  integer,
  oneOf,
  type Setting,
  sameAs,
  text,
  unset,
} from "@hibana/core/config/setting";

/** The scheduler checks the fields, as it does those of an allocation file. */
const pools: Setting<object | undefined, PoolSpecs | string> = {
  doc: "Pools by name, each with an optional schedulingMode, weight, minShare and nested pools.",
  expects: 'an object or JSON such as {"etl": {"weight": 2}}',
  fallback: undefined,
  parse(input) {
    try {
      const value: unknown = typeof input === "string" ? JSON.parse(input) : input;
      return typeof value === "object" && value !== null && !Array.isArray(value) ? value : undefined;
    } catch {
      return undefined;
    }
  },
};

function impliedMode(settings: Settings): SchedulingMode {
  const hasPools = Object.keys(settings.get("scheduler.pools") ?? {}).length > 0;
  return hasPools || settings.get("scheduler.allocation.file") !== undefined ? "FAIR" : "FIFO";
}

export const schedulerSettings = declareSettings({
  "scheduler.mode": oneOf(
    ["FIFO", "FAIR"],
    derived("FAIR with pools or an allocation file, and otherwise FIFO", impliedMode),
    "How jobs share cores.",
  ),
  "scheduler.pools": pools,
  "scheduler.allocation.file": text(undefined, "A fairscheduler.xml file that defines pools."),
  "scheduler.launchAhead": flag(true, "Queue very short tasks on executors, so that cores never wait for the driver."),
  "scheduler.resourceWarningDelay": duration("5s", "How long tasks wait with no executor before a warning says why."),
  "scheduler.resourceTimeout": duration(
    unset("no limit"),
    "How long tasks wait with no executor before their jobs fail.",
  ),
  "task.maxFailures": integer(4, "Failed attempts of one task that fail its job.", 1),
  "stage.resubmitDelay": duration("50ms", "How long fetch failures are gathered before stages run again."),
  "locality.wait": duration("500ms", "The longest that a stage refuses cores at one level of locality."),
  "locality.wait.process": duration(sameAs("locality.wait"), "locality.wait for an executor that holds the data."),
  "locality.wait.node": duration(sameAs("locality.wait"), "locality.wait for a host that holds the data."),
  "locality.wait.rack": duration(sameAs("locality.wait"), "locality.wait for a rack that holds the data."),
  "shuffle.reduceLocality.enabled": flag(true, "Prefer executors that hold at least a fifth of a reducer's input."),
  speculation: flag(false, "Run a second copy of unusually slow tasks."),
  "speculation.interval": duration("100ms", "How often to look for slow tasks."),
  "speculation.multiplier": decimal(3, "How many times the median a task must run to be slow.", 0),
  "speculation.quantile": decimal(0.9, "The share of a stage's tasks that must succeed before any is copied.", 0, 1),
  "speculation.minTaskRuntime": duration("100ms", "How long a task runs before it can be copied."),
  "excludeOnFailure.enabled": flag(false, "Keep tasks away from executors and hosts where tasks fail."),
  "excludeOnFailure.timeout": duration("1h", "How long an executor or host is excluded from the application."),
  "excludeOnFailure.task.maxTaskAttemptsPerExecutor": integer(1, "Failures of a task that bar it from an executor.", 1),
  "excludeOnFailure.task.maxTaskAttemptsPerNode": integer(2, "Failures of a task that bar it from a host.", 1),
  "excludeOnFailure.stage.maxFailedTasksPerExecutor": integer(2, "Failed tasks that bar a stage from an executor.", 1),
  "excludeOnFailure.stage.maxFailedExecutorsPerNode": integer(2, "Barred executors that bar a stage from a host.", 1),
  "excludeOnFailure.application.maxFailedTasksPerExecutor": integer(
    2,
    "Failed tasks, in stages that then succeeded, that exclude an executor from the application.",
    1,
  ),
  "excludeOnFailure.application.maxFailedExecutorsPerNode": integer(
    2,
    "Excluded executors that exclude their host from the application.",
    1,
  ),
  "scheduler.excludeOnFailure.unschedulableTaskSetTimeout": duration(
    "120s",
    "How long a task that is excluded everywhere waits for dynamic allocation to bring a fresh executor.",
  ),
});

declare global {
  interface HibanaSettings {
    scheduler: typeof schedulerSettings;
  }
}
