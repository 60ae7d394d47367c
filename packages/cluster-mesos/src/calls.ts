import { addRoom, type ContainerSpec, fits } from "@hibana/cluster";
import { contestedAgents, leastOn } from "./fairness.ts";
import { type Agent, type Framework, isExecutor, type Ledger } from "./ledger.ts";
import type { Call, Events, FrameworkInfo, Response, TaskInfo } from "./protocol.ts";

// The master's side of the conversation with a framework.

/** Gives the framework, or the reason why it is refused. */
export function subscribe(ledger: Ledger, info: FrameworkInfo): Framework | string {
  const known = ledger.frameworks.get(info.id);
  if (known)
    return known.info.driver.token === info.driver.token ? known : `Another application already has the id ${info.id}.`;
  const tooLarge = ledger.tooLarge("an executor", info.least);
  const refusal = ledger.whyEnded(info.id) ?? (tooLarge && `${tooLarge} Lower "executor.cores" or "executor.memory".`);
  if (refusal) return refusal;
  ledger.ended.delete(info.id);
  ledger.saveJob(info.id, { _tag: "Framework", order: ledger.nextOrder++, info });
  ledger.log(`${info.id} (${info.name}) has subscribed in role ${info.role}.`);
  return ledger.add(info);
}

function specOf({ id: ownerId, driver, env }: FrameworkInfo, task: TaskInfo): ContainerSpec {
  return isExecutor(task)
    ? { ...task, ownerId, env, launch: { _tag: "Executor", driver } }
    : { ...task, ownerId, env: {}, launch: { _tag: "Manager" } };
}

/** An offer is usable once. Tasks that name no standing offer, or do not fit in it, are left for reconciliation to drop. */
function respond(ledger: Ledger, framework: Framework, { offerId, tasks, refuseMs }: Response): void {
  const offer = framework.offers.get(offerId);
  if (!offer) return;
  ledger.withdraw(offer);
  const { agent } = offer;
  const rest = { cores: offer.cores, memoryBytes: offer.memoryBytes };
  for (const task of tasks) {
    if (!fits(task, rest) || agent.slots.has(task.id)) continue;
    addRoom(rest, task, -1);
    ledger.order(agent, framework, specOf(framework.info, task));
    ledger.wake(agent.info.id);
  }
  if (refuseMs > 0) framework.filters.set(agent, { ...rest, remainingMs: refuseMs });
}

function reconcile(ledger: Ledger, framework: Framework, taskIds: readonly string[], recovering: boolean): void {
  const unknown = new Set(taskIds);
  for (const task of framework.slots)
    if (!unknown.delete(task.id) && task.toKill === undefined) ledger.kill(task, "it was released");
  for (const taskId of recovering ? [] : unknown) {
    if (framework.updates.has(taskId)) continue;
    framework.updates.set(taskId, { taskId, state: "dropped", reason: "the master does not know of it" });
  }
}

export function hearFramework(ledger: Ledger, framework: Framework, call: Call, recovering: boolean): void {
  if (call.sequence <= framework.sequence) return;
  ledger.changed ||= call.revive || call.suppress === framework.wantsOffers;
  Object.assign(framework, { sequence: call.sequence, silentMs: 0, wantsOffers: !call.suppress });
  for (const { taskId, state } of call.acknowledged)
    if (framework.updates.get(taskId)?.state === state) framework.updates.delete(taskId);
  if (call.revive) framework.filters.clear();
  for (const response of call.responses) respond(ledger, framework, response);
  reconcile(ledger, framework, call.tasks, recovering);
}

/** Tells those who hold what a framework waits for, which they would otherwise hear only at their next heartbeat. */
export function wakeHolders(ledger: Ledger, waiter: Framework): void {
  if (!waiter.wantsOffers || waiter.offers.size > 0) return;
  for (const holder of ledger.frameworks.values())
    if (holder.used.cores > 0 && contestedAgents(ledger, holder).length > 0) ledger.wake(holder.info.id);
}

export function whyWaiting(ledger: Ledger, framework: Framework, recovering: boolean): string | undefined {
  if (!framework.wantsOffers || framework.allocated.cores > 0) return undefined;
  if (recovering) return "A new master is taking over.";
  const isDeclined = (agent: Agent): boolean => fits(leastOn(framework, agent), agent.free);
  if (framework.filters.keys().some(isDeclined)) return "It has declined the resources that are free.";
  const { least, yields } = framework.info;
  if (yields && framework.slots.size > 0) return "No core is free beside its executors: other frameworks hold them.";
  return ledger.whyWaiting("an executor", least, "other frameworks");
}

export function eventsFor(ledger: Ledger, framework: Framework, recovering: boolean): Events {
  return {
    _tag: "Events",
    offers: Array.from(framework.offers.values(), ({ id, agent: { info }, cores, memoryBytes }) => ({
      id,
      agentId: info.id,
      host: info.host,
      cores,
      memoryBytes,
    })),
    updates: [...framework.updates.values()],
    contested: contestedAgents(ledger, framework),
    agents: ledger.workers.size,
    clusterCores: ledger.total.cores,
    waiting: whyWaiting(ledger, framework, recovering),
  };
}
