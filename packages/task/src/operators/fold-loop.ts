import { onlyBorrows } from "@hibana/closure";
import { type Batch, generate, memoized, RowCode, recordCode } from "@hibana/records";
import { type Callback, codeKey } from "../callbacks.ts";

type Loop = (inputs: unknown[], from: number, to: number, result: unknown, step: Callback) => unknown;

const loopsByCallback = memoized(() => memoized((source) => generate<Loop>(source)));

/** Folds a batch's records, from row `from` on, in a loop of this callback's own. */
export function batchFolder(step: Callback): (start: unknown, batch: Batch, from: number) => unknown {
  const loops = loopsByCallback(codeKey([step]));
  return (start, batch, from) => {
    const code = new RowCode((path) => onlyBorrows(step, ["1", ...path]));
    const record = recordCode(code, batch);
    const loop = loops(`(inputs, from, to, result, step) => {
      ${code.declarations}
      for (let row = from; row < to; row++) result = step(result, ${record});
      return result;
    }`);
    return loop(code.inputs, from, batch.length, start, step);
  };
}
