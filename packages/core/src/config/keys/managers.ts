import { decimal, duration, flag, integer, type Setting, size, text } from "../setting.ts";

/** A family of numbers, by the name of a queue or a role. */
function numbers(doc: string, min: number, max?: number): Setting<number | undefined, number | string> {
  return { ...decimal(min, doc, min, max), fallback: undefined };
}

export const managerKeys = {
  "executor.memoryOverhead": size(
    undefined,
    "Under yarn: what a container may use beyond its executor's or driver's memory. The default is 10%, at least 384m, and 256m for each further core.",
  ),
  "executor.maxNumFailures": integer(
    undefined,
    "Under yarn: executor failures in a row that end the application. The default is twice the executors, at least 3.",
    1,
  ),
  "yarn.user": text("default", "The user that the application counts as, for a queue's user limit."),
  "yarn.am.memory": size("512m", "Memory for the application master of a driver that runs outside the cluster.", "1m"),
  "yarn.am.cores": integer(0, "Cores for the application master of a driver that runs outside the cluster."),
  "yarn.maxAppAttempts": integer(2, "How many times the application master may be started.", 1),
  "yarn.capacity.*": numbers("On a master: a queue, and the percentage of its parent that it is guaranteed.", 0, 100),
  "yarn.maximumCapacity.*": numbers(
    "On a master: the percentage of its parent's maximum that a queue may use.",
    0,
    100,
  ),
  "yarn.userLimitFactor.*": numbers("On a master: how many times its queue's guarantee one user may hold.", 0),
  "yarn.maximumAmShare": decimal(0.1, "On a master: the part of a queue's maximum for application masters.", 0, 1),
  "yarn.minimumAllocation": size("128m", "On a master: containers' memory is rounded up to a multiple of this.", "1m"),
  "yarn.localityWait": duration("500ms", "On a master: how long a request waits for its host, and then for its rack."),
  "yarn.preemption": flag(true, "On a master: take containers back from queues that hold more than their guarantee."),
  "yarn.preemption.gracePeriod": duration("15s", "On a master: how long a preempted executor's tasks may go on."),
  "yarn.memoryCheck": flag(true, "On a worker: kill containers that use more memory than they were granted."),

  "mesos.coarse": flag(true, "Under mesos: executors keep their cores. Otherwise they hold them only for tasks."),
  "mesos.mesosExecutor.cores": integer(0, "Without mesos.coarse: the cores that an idle executor keeps."),
  "mesos.role": text("default", "The role whose weight and share the application has."),
  "mesos.rejectOfferDuration": duration("5s", "How long resources that the application declines stay hidden from it."),
  "mesos.weight.*": numbers("On a master: a role's weight in fair sharing.", 0.001),
  "mesos.offerTimeout": duration("3s", "On a master: how long an offer may go unanswered before it is rescinded."),
};
