import type { MessagePort } from "node:worker_threads";
import type { ErrorReport, TaskLaunch, TaskReport, ThreadPartRefs } from "@hibana/task";
import type { PlainError } from "./plain-error.ts";

/** The cells that a thread shares with the main thread. Tasks are numbered in the order that they are dealt to it. */
export const Cell = {
  /** The number of the first task that has not started. The thread adds one to start it; the main thread skips ahead to take tasks back. */
  next: 0,
  /** One more than the id of the task that should stop. */
  cancelled: 1,
  /** Changes when a blocked thread has something to wake for. */
  wake: 2,
  /** Set once the thread has been given up. It must touch nothing more. */
  retired: 3,
} as const;

export interface ThreadData {
  readonly cells: Int32Array;
  /**
   * Carries `FromThread` one way and replies to blocking calls the other. Neither end listens, so posting wakes nobody:
   * the thread rings on its parent port when it wants attention.
   */
  readonly mail: MessagePort;
}

export interface ThreadSetup {
  readonly executorId: string;
  readonly slot: number;
  readonly localDir: string;
  readonly parts: ThreadPartRefs;
}

export type Reply = { readonly value: unknown; readonly error?: undefined } | { readonly error: PlainError };

/** A stage's plan, sent with its first tasks so that the thread need not ask for it. */
export interface PlanAhead {
  readonly key: string;
  readonly plan: unknown;
}

export type ToThread =
  | { readonly _tag: "Setup"; readonly setup: ThreadSetup }
  | {
      readonly _tag: "Run";
      readonly first: number;
      readonly launches: readonly TaskLaunch[];
      readonly ahead: PlanAhead | undefined;
    }
  | { readonly _tag: "Abort" }
  | { readonly _tag: "Reply"; readonly id: number; readonly reply: Reply }
  | { readonly _tag: "Forget"; readonly objectKeys: readonly string[] }
  | { readonly _tag: "Dispose" }
  | { readonly _tag: "Exit" };

export interface ThreadRequest {
  readonly _tag: "Request";
  readonly endpoint: string;
  readonly request: unknown;
  /** How the thread waits: not at all, blocked, or for the `Reply` with this id. */
  readonly wait: "no" | "blocked" | number;
}

export type FromThread =
  | ThreadRequest
  | { readonly _tag: "Ready" }
  | { readonly _tag: "Report"; readonly report: TaskReport }
  | { readonly _tag: "Crashed"; readonly error: ErrorReport }
  | { readonly _tag: "Disposed" };
