import { flag, integer, size, text } from "../setting.ts";

export const applicationKeys = {
  master: text("local[*]", "Where the application runs."),
  "app.name": text(undefined, "The application's name. The default is the script's file name."),
  "default.parallelism": integer(undefined, "Partitions when none are given. The default is the number of cores.", 1),
  "driver.maxResultSize": size("1g", "The most that one action may bring to the driver. 0 means no limit."),
  "local.dir": text(undefined, "Where shuffle and spill files go. The default is the system's temporary folder."),
  "executor.memory": size(
    undefined,
    "Each executor's budget for cache and execution. The default is 1g on a cluster, and half of the machine's or cgroup's memory in local mode.",
    "1m",
  ),
  "cleaner.referenceTracking.cleanCheckpoints": flag(false, "Remove a checkpoint once its dataset is unreachable."),
};
