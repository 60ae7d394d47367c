import { type ContainerExit, RESTART_EXIT_CODE } from "@hibana/cluster";
import type { V1ContainerStateTerminated, V1ContainerStateWaiting, V1Pod } from "@kubernetes/client-node";
import { CONTAINER, type Role } from "./spec.ts";

export interface Obstacle {
  /** Follows "the pod". */
  readonly why: string;
  /** `pull` may clear within minutes or never, and `hopeless` cannot. */
  readonly kind: "wait" | "pull" | "hopeless";
}

/** What Kubernetes says of a pod, in Hibana's terms. */
export interface PodState {
  readonly name: string;
  readonly isRunning: boolean;
  /** Someone has asked for its deletion. */
  readonly isLeaving: boolean;
  readonly obstacle?: Obstacle | undefined;
  readonly exit?: ContainerExit | undefined;
}

const IMAGE_ADVICE = 'Check "kubernetes.container.image" and "kubernetes.container.image.pullSecrets".';

function detailed(reason: string | undefined, message: string | undefined): string {
  return [reason, message?.trim()].filter(Boolean).join(": ");
}

function containerObstacle({ reason = "", message }: V1ContainerStateWaiting, image: string): Obstacle | undefined {
  const detail = detailed(reason, message);
  if (["ErrImagePull", "ImagePullBackOff"].includes(reason))
    return { kind: "pull", why: `cannot pull the image ${image} (${detail}). ${IMAGE_ADVICE}` };
  if (["InvalidImageName", "ErrImageNeverPull"].includes(reason))
    return { kind: "hopeless", why: `cannot use the image ${image} (${detail}). ${IMAGE_ADVICE}` };
  if (["", "ContainerCreating", "PodInitializing"].includes(reason)) return undefined;
  return { kind: "wait", why: `cannot start its container (${detail}).` };
}

function obstacleOf({ spec, status }: V1Pod, role: Role): Obstacle | undefined {
  const unplaced = status?.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False");
  if (unplaced) {
    const { cpu, memory } = spec?.containers.find(({ name }) => name === CONTAINER)?.resources?.requests ?? {};
    const advice = `It asks for ${cpu} CPU and ${memory} of memory: see "${role}.cores" and "${role}.memory".`;
    return { kind: "wait", why: `fits on no node (${detailed(unplaced.reason, unplaced.message)}). ${advice}` };
  }
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])]
    .map(({ state, image }) => state?.waiting && containerObstacle(state.waiting, image))
    .find((obstacle) => obstacle);
}

function crash(what: string, { exitCode, reason, message }: V1ContainerStateTerminated): ContainerExit {
  const words = message?.trim() ? `, and its log ends:\n${message.trim()}` : "";
  const label = reason && reason !== "Error" ? ` (${reason})` : "";
  return { outcome: "failed", reason: `${what} exited with code ${exitCode}${label}${words}` };
}

function exitOf({ metadata, spec, status }: V1Pod, role: Role, isGone: boolean): ContainerExit | undefined {
  const ended = status?.containerStatuses?.find(({ name }) => name === CONTAINER)?.state?.terminated;
  if (!ended && !isGone && status?.phase !== "Failed" && status?.phase !== "Succeeded") return undefined;
  const pod = `its pod ${metadata?.name}`;
  if (ended?.reason === "OOMKilled") {
    const limit = spec?.containers.find(({ name }) => name === CONTAINER)?.resources?.limits?.memory;
    const advice = `Raise "kubernetes.${role}.memoryOverhead", or hold less in memory at once.`;
    return { outcome: "failed", reason: `${pod} was OOMKilled at its memory limit of ${limit}. ${advice}` };
  }
  const disruption = status?.conditions?.find(({ type, status }) => type === "DisruptionTarget" && status === "True");
  const cause = status?.reason ? status : disruption;
  if (cause) {
    // An eviction is the node's doing, unless the pod passed a storage limit of its own.
    const isOwnFault = cause.reason === "Evicted" && /exceed\w* .*limit/.test(cause.message ?? "");
    const reason = `Kubernetes ended ${pod} (${detailed(cause.reason, cause.message)})`;
    return { outcome: isOwnFault ? "failed" : "stopped", reason };
  }
  if (isGone || metadata?.deletionTimestamp) return { outcome: "stopped", reason: `${pod} was deleted` };
  if (ended?.exitCode === 0) return { outcome: "finished", reason: `${pod} finished` };
  if (ended?.exitCode === RESTART_EXIT_CODE && role === "executor")
    return { outcome: "stopped", reason: "it restarted to stop a cancelled task" };
  if (ended) return crash(pod, ended);
  const init = status?.initContainerStatuses?.find(({ state }) => state?.terminated?.exitCode);
  if (init?.state?.terminated) return crash(`the init container ${init.name} of ${pod}`, init.state.terminated);
  return { outcome: "stopped", reason: `${pod} ended without having run` };
}

export function stateOf(pod: V1Pod, role: Role, isGone = false): PodState {
  return {
    name: pod.metadata?.name ?? "",
    isRunning: pod.status?.phase === "Running",
    isLeaving: isGone || !!pod.metadata?.deletionTimestamp,
    obstacle: obstacleOf(pod, role),
    exit: exitOf(pod, role, isGone),
  };
}
