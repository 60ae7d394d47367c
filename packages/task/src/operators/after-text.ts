import type { Batch } from "@hibana/records";
import type { BatchOrWait, Cursor, Input, Wants } from "../contract/operator.ts";
import type { TextStep } from "../plan/text.ts";
import { type FusedStep, fused } from "./fused.ts";

/** Records on which their reader has already run some of the steps in `Wants.textSteps`. */
export interface AdvancedBatch extends Batch {
  readonly stepsDone: number;
}

const stepsDone = (step: BatchOrWait): number => (step as Partial<AdvancedBatch>).stepsDone ?? 0;

/** Offers the first steps to a reader of text, and runs on each batch whichever steps that left. */
export function* fusedAfterText(
  reader: Input,
  partition: number,
  steps: readonly FusedStep[],
  textSteps: readonly TextStep[],
  wants: Wants,
): Cursor {
  const input = reader.read(partition, { textSteps, skim: wants.skim })[Symbol.iterator]();
  try {
    let next = input.next();
    function* whileAt(done: number): Cursor {
      for (; !next.done && (next.value instanceof Promise || stepsDone(next.value) === done); next = input.next())
        yield next.value;
    }
    while (!next.done) {
      const done = stepsDone(next.value);
      yield* done === steps.length ? whileAt(done) : fused(whileAt(done), steps.slice(done), wants);
    }
  } finally {
    input.return?.();
  }
}
