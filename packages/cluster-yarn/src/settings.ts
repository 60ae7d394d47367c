import { decimal, declareSettings, duration, flag, integer, size, text, unset } from "@hibana/core/config/setting";

export const yarnSettings = declareSettings({
  "yarn.queue": text("default", "The queue that the application joins, under a manager that has queues."),
  "executor.memoryOverhead": size(
    unset("10%, at least 384m, and 256m for each further core"),
    "Under yarn: what a container may use beyond its executor's or driver's memory.",
  ),
  "executor.maxNumFailures": integer(
    unset("twice the executors, at least 3"),
    "Under yarn: executor failures in a row that end the application.",
    1,
  ),
  "yarn.user": text("default", "The user that the application counts as, for a queue's user limit."),
  "yarn.am.memory": size("512m", "Memory for the application master of a driver that runs outside the cluster.", "1m"),
  "yarn.am.cores": integer(0, "Cores for the application master of a driver that runs outside the cluster."),
  "yarn.maxAppAttempts": integer(2, "How many times the application master may be started.", 1),
  "yarn.capacity.*": decimal(
    undefined,
    "On a master: a queue, and the percentage of its parent that it is guaranteed.",
    0,
    100,
  ),
  "yarn.maximumCapacity.*": decimal(
    unset("100"),
    "On a master: the percentage of its parent's maximum that a queue may use.",
    0,
    100,
  ),
  "yarn.userLimitFactor.*": decimal(
    unset("no limit"),
    "On a master: how many times its queue's guarantee one user may hold.",
    0,
  ),
  "yarn.maximumAmShare": decimal(0.1, "On a master: the part of a queue's maximum for application masters.", 0, 1),
  "yarn.minimumAllocation": size("128m", "On a master: containers' memory is rounded up to a multiple of this.", "1m"),
  "yarn.localityWait": duration("500ms", "On a master: how long a request waits for its host, and then for its rack."),
  "yarn.preemption": flag(true, "On a master: take containers back from queues that hold more than their guarantee."),
  "yarn.preemption.gracePeriod": duration("15s", "On a master: how long a preempted executor's tasks may go on."),
  "yarn.memoryCheck": flag(true, "On a worker: kill containers that use more memory than they were granted."),
});

declare global {
  interface HibanaSettings {
    yarn: typeof yarnSettings;
  }
}
