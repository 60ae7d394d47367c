import type { ClusterStatus, Submission, Verdict } from "./admin.ts";

export type MasterCommand<Saved> =
  | { readonly _tag: "Save"; readonly key: string; readonly value: Saved }
  | { readonly _tag: "Erase"; readonly key: string }
  /** Asks a worker or a driver for its heartbeat now, because the reply has news. */
  | { readonly _tag: "Wake"; readonly id: string }
  /** A submitted driver will never start again, so its code can go. */
  | { readonly _tag: "DropArchive"; readonly driverId: string }
  | { readonly _tag: "Log"; readonly text: string };

/**
 * A leading master's decisions, with no I/O. After each call its commands are carried out in order, and only then is
 * the reply sent or the next call made: what was acknowledged has been saved.
 */
export interface MasterMachine<Request, Reply, Saved> {
  readonly recovering: boolean;
  request(request: Request): Reply;
  submit(submission: Submission): Verdict;
  kill(id: string): Verdict;
  status(): Pick<ClusterStatus, "nodes" | "jobs" | "tables">;
  /** Time passes. It stands still while the master is paused or cut off, as nobody could have reached it then. */
  tick(elapsedMs: number): void;
  takeCommands(): readonly MasterCommand<Saved>[];
}
