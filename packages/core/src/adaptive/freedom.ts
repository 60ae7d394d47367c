import type { FieldPath } from "@hibana/task";
import type { JobRequest } from "../driver/jobs.ts";
import type { ShuffleDependency } from "../graph.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { flowOf } from "../planner/flows.ts";
import { commutingTotals, startsFromRecord, type Total } from "./commuting.ts";
import { holderOf, memoryOf } from "./measures.ts";

/** What the end of a stage cannot notice: where partitions are cut, or even the order of records. */
export interface Freedom {
  readonly ignores: "cuts" | "order";
  /** The action or the shuffle that the records are for. */
  readonly reader: object;
  /** What stands for this writing of it, which wants the same fields in every job. */
  readonly holder: object;
  /** The parts of its running results that must turn out to be numbers. */
  readonly sums?: readonly FieldPath[];
}

const ADDS_TEXT = "adds text";

export function noteText({ reader }: Freedom): void {
  memoryOf(reader).set(ADDS_TEXT, true);
}

function ofTotals(reader: object, holder: object, totals: readonly Total[] | undefined): Freedom | undefined {
  if (!totals || memoryOf(reader).has(ADDS_TEXT)) return undefined;
  return {
    ignores: "order",
    reader,
    holder,
    sums: totals.flatMap(({ operator, path }) => (operator === "+" ? [path] : [])),
  };
}

export function freedomOfJob({ ignores, merge, partitions, sink, origin }: JobRequest): Freedom | undefined {
  if (partitions || !(ignores || merge) || !flowOf(sink, 1, origin).isPure) return undefined;
  const freedom = ignores && { ignores, reader: sink, holder: sink };
  if (!merge || !sink.args) return freedom;
  return ofTotals(sink, sink, commutingTotals([sink.args, "step"], [merge, "step"])) ?? freedom;
}

/** `later` is that of the join that reads the shuffle. */
export function freedomOfShuffle(shuffle: ShuffleDependency, later?: Freedom): Freedom | undefined {
  const { sink, parent, original = shuffle } = shuffle;
  if (sink.kind !== "shuffleWrite" || "numMaps" in sink.options || sink.args) return undefined;
  if (later?.ignores === "order") return { ignores: "order", reader: later.reader, holder: later.holder };
  const [reader, holder] = [original.sink, holderOf(shuffle)];
  const { compute } = parent as Dataset;
  // Reducers read maps in turn, and a function that combines is associative.
  const cuts: Freedom = { ignores: "cuts", reader, holder };
  if (compute.kind !== "combine" || compute.options.phase !== "map") return cuts;
  const { args, options } = compute;
  const isReduce = startsFromRecord(args);
  if (isReduce && !options.settlesKeys) return cuts;
  const commuting = ofTotals(reader, holder, args ? commutingTotals([args, "add"], [args, "merge"]) : []);
  if (!commuting) return isReduce ? cuts : undefined;
  return options.settlesKeys ? commuting : { ...commuting, ignores: "cuts" };
}
