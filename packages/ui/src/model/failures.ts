import type { EventError, TaskInfo } from "@hibana/core";
import { BoundedMap } from "@hibana/runtime";
import type { Failure, StageSummary } from "./run.ts";

export const MAX_LISTED = 20;
const MAX_UNLISTED = 100;

export type LocatedError = Omit<Failure, "task" | "count">;

function kindOf({ name, message, cause }: EventError): unknown[] {
  return [name, message, cause && kindOf(cause)];
}

/** Sorts a stage's failed attempts into kinds. Only the first few kinds are listed, and the one that ends the stage. */
export class Failures {
  private readonly stage: StageSummary;
  private readonly positions = new Map<string, number>();
  private readonly unlisted = new BoundedMap<string, Failure>(MAX_UNLISTED);
  private last: { readonly failure: Failure; readonly task: TaskInfo } | undefined;

  constructor(stage: StageSummary) {
    this.stage = stage;
  }

  /** Gives the failure's position among the stage's, or -1. */
  note(error: LocatedError, task: TaskInfo): number {
    const { failures } = this.stage;
    const kind = JSON.stringify([error.site, kindOf(error)]);
    const failure = failures[this.positions.get(kind) ?? -1] ?? this.unlisted.get(kind) ?? { ...error, task, count: 0 };
    if (failure.count++ === 0) {
      if (failures.length < MAX_LISTED) this.positions.set(kind, failures.push(failure) - 1);
      else this.unlisted.set(kind, failure);
    }
    this.last = { failure, task };
    return this.positions.get(kind) ?? -1;
  }

  /** The stage has failed for this reason. A task that brought that about has only just ended. */
  blame(reason: string): void {
    const { stage, last } = this;
    if (!last || !isNamedIn(reason, last.failure)) return;
    if (!stage.failures.includes(last.failure)) stage.failures.push(last.failure);
    stage.fatal = { failure: stage.failures.indexOf(last.failure), task: last.task };
  }
}

function isNamedIn(reason: string, { message }: Failure): boolean {
  return reason.includes(message.slice(0, 1000));
}

/** The failure that ended the stage, if one did. Runs that 0.1.0 recorded have only the reason to go by. */
export function fatalOf({ fatal, failures, status, reason = "" }: StageSummary): Failure | undefined {
  if (fatal) return { ...failures[fatal.failure], task: fatal.task };
  const named = status === "failed" ? failures.filter((failure) => isNamedIn(reason, failure)) : [];
  return named.sort((a, b) => a.message.length - b.message.length).at(-1);
}

/** The fatal one first. */
export function failuresOf(stage: StageSummary): Failure[] {
  const fatal = fatalOf(stage);
  const position = stage.fatal?.failure ?? stage.failures.indexOf(fatal as Failure);
  return fatal ? [fatal, ...stage.failures.toSpliced(position, 1)] : stage.failures;
}
