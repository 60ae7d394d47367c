import {
  CommonLedger,
  type CommonPolicy,
  type ContainerExit,
  type ContainerStatus,
  type Driver,
  Drivers,
  type JobStatus,
  type Room,
  type Slot,
} from "@hibana/cluster";
import { executorEnded, wantOf } from "./applications.ts";
import type { Description, Saved } from "./protocol.ts";

export interface Policy extends CommonPolicy {
  readonly spreadOut: boolean;
  readonly defaultCores: number | undefined;
  readonly maxExecutorRetries: number;
}

export type Job = Application | Driver<Application>;

export interface Application {
  readonly kind: "application";
  readonly order: number;
  readonly description: Description;
  readonly slots: Set<Slot<Job>>;
  /** Whether it has reported to this leader. */
  known: boolean;
  /** Whether it has reported since an executor last ended. The end may have been for want of a driver. */
  answering: boolean;
  silentMs: number;
  /** Time until it may have more executors. */
  pausedMs: number;
  targetExecutors: number | undefined;
  registered: number;
  /** Abnormal exits since an executor last reached the driver. */
  failures: number;
  lastFailure: string;
  /** Reasons by container, until the driver has heard them. */
  readonly lost: Map<string, string>;
}

export function executorSize({ executorCores = 1, executorMemoryBytes }: Description): Room {
  return { cores: executorCores, memoryBytes: executorMemoryBytes };
}

export class Ledger extends CommonLedger<Job, Saved, Policy> {
  readonly applications = new Map<string, Application>();
  readonly drivers: Drivers<Application> = new Drivers(this);

  adopterOf({ ownerId, cores }: ContainerStatus): Job | undefined {
    const application = this.applications.get(ownerId);
    return application && wantOf(this, application).cores >= cores ? application : undefined;
  }

  isLive(ownerId: string): boolean {
    return this.applications.has(ownerId) || this.drivers.byId.has(ownerId);
  }

  slotEnded(slot: Slot<Job>, owner: Job, exit: ContainerExit, lost: boolean): void {
    if (owner.kind === "driver") this.drivers.ended(owner, exit);
    else {
      if (lost) owner.lost.set(slot.id, exit.reason);
      executorEnded(this, owner, exit);
    }
  }

  end(application: Application, state: JobStatus["state"], detail: string): void {
    const { id, name } = application.description;
    this.applications.delete(id);
    this.retire(application, { id, kind: "application", name, state, detail });
  }
}
