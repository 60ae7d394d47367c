import { onlyBorrows } from "@hibana/closure";
import { type Batch, generate, memoized, RowCode, recordCode } from "@hibana/records";
import { type Callback, codeKey } from "../callbacks.ts";

type FoldLoop = (inputs: unknown[], from: number, to: number, result: unknown, fold: Callback) => unknown;

const loopsByCallback = memoized(() => memoized((source) => generate<FoldLoop>("fold-loop", source)));

/** Folds a batch's records, from row `from` on, in a loop of this callback's own. */
export function batchFolder(fold: Callback): (start: unknown, batch: Batch, from: number) => unknown {
  const loops = loopsByCallback(codeKey([fold]));
  return (start, batch, from) => {
    const code = new RowCode((path) => onlyBorrows(fold, ["1", ...path]));
    const record = recordCode(code, batch);
    const loop = loops(`(inputs, from, to, result, fold) => {
      ${code.declarations}
      for (let row = from; row < to; row++) result = fold(result, ${record});
      return result;
    }`);
    return loop(code.inputs, from, batch.length, start, fold);
  };
}
