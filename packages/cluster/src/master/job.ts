import type { ContainerExit, ContainerStatus } from "../agent/container.ts";
import type { Pass } from "../link/sockets.ts";
import type { About, JobStatus } from "./admin.ts";
import type { Slot } from "./state.ts";

export type JobProgress = Pick<JobStatus, "state" | "detail">;

/** Whatever holds slots: a submitted driver, or an application as its manager sees it. */
export interface ClusterJob {
  readonly info: {
    readonly id: string;
    readonly name: string;
    readonly driver?: Pass;
    readonly about?: About | undefined;
  };
  readonly kind: JobStatus["kind"];
  readonly slots: Set<Slot>;
  /** Its queue or role, under a manager that has them. */
  readonly queueName?: string;
  /** Its application master's slot, under a manager that has those. */
  readonly master?: Slot | undefined;
  /** Whether it has been asked to end, and has yet to. */
  readonly isKilled?: boolean;
  /** Time until it may have more containers. */
  pausedMs?: number;
  status(): JobProgress;
  /** Without this, a job that is killed ends at once. */
  kill?(): void;
  /** Whether it keeps a container that an earlier leader ordered. */
  adopts?(container: ContainerStatus): boolean;
  /** The slot counts against it from now on, or no longer. */
  charge?(slot: Slot, sign: 1 | -1): void;
  /** The worker has reported the container for the first time. */
  slotConfirmed?(slot: Slot): void;
  /** The slot has been released. `lost` means that its worker has gone, so that nobody else will say so. */
  slotEnded(slot: Slot, exit: ContainerExit, lost: boolean): void;
  /** It has ended, and holds no slot any more. */
  retired?(): void;
}

export interface ApplicationJob extends ClusterJob {
  /** Since its driver last called. */
  silentMs: number;
  /** A silent driver may only be busy. Its executors can tell, and end if it has really gone. */
  isVouchedFor(): boolean;
  tick?(elapsedMs: number): void;
}

export function statusWhile(waiting: string | undefined): JobProgress {
  return { state: waiting ? "waiting" : "running", detail: waiting ?? "" };
}
