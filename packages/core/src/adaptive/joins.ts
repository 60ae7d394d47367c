import { cached } from "@hibana/runtime";
import { type JoinKind, type JoinOptions, operator } from "@hibana/task";
import * as Effect from "effect/Effect";
import type { Work } from "../driver/origin.ts";
import { oneToOne, type ShuffleDependency } from "../graph.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { isLarge, MATCHED_SIDES, SIDES, shuffleUnder, smallSideOf } from "../lineage/estimates.ts";
import { shuffle } from "../lineage/exchange.ts";
import { whyWrittenOnce } from "../planner/plan.ts";
import type { Adapter } from "./adapter.ts";
import type { Freedom } from "./freedom.ts";
import { bytesIn, holderOf, measure, memoryOf, remembered } from "./measures.ts";
import { sifted } from "./sieves.ts";
import { piecesOf } from "./skew.ts";
import { type Adapted, noted, parentOf, reshaped, withInputs } from "./stand-ins.ts";

/** A side that needs no shuffle gets one only to be broadcast, which is wasted if it then measures too much. */
const WORTH_MEASURING = 8;

function smallShuffle(join: Dataset, side: number, { holder }: Freedom): ShuffleDependency | undefined {
  const own = join.dependencies[side];
  if (own.kind === "shuffle") return own;
  const parent = parentOf(own);
  if (parent.estimatedBytes > WORTH_MEASURING * join.driver.settings.get("optimizer.broadcastSize")) return undefined;
  const origin = { operation: join.operation, callSite: join.callSite };
  const gather = () => shuffle(origin, parent, { numPartitions: 1, routing: { by: "hash" } });
  const gathered = cached(memoryOf(holder), `small side of ${join.id}`, gather) as ShuffleDependency;
  return whyWrittenOnce(gathered) ? undefined : gathered;
}

/** Joins the large side where it is, with all of the small side's shuffle. It gives nothing if that would not do. */
export function broadcast(
  adapter: Adapter,
  join: Dataset,
  kind: JoinKind,
  freedom: Freedom,
): Work<Adapted | undefined> {
  return Effect.gen(function* () {
    const side = smallSideOf(join);
    if (freedom.ignores !== "order" || side === undefined || !MATCHED_SIDES[kind].includes(side)) return undefined;
    const large = shuffleUnder(join.dependencies[1 - side]) as ShuffleDependency;
    const isWide = large.parent.numPartitions >= Math.min(join.numPartitions, adapter.cores);
    // A join that has a second reader is better shuffled, than computed again for each.
    const isFirst = cached(memoryOf(join.original ?? join), "reader", () => freedom.reader) === freedom.reader;
    const own = isWide && isFirst && !whyWrittenOnce(large) && smallShuffle(join, side, freedom);
    if (!own) return undefined;
    const small = yield* adapter.shuffle(own, freedom);
    const measured = Effect.map(measure(adapter.probe, join, [small]), (all) =>
      all ? bytesIn(all[0].flat()) : Infinity,
    );
    const bytes = yield* remembered(holderOf(small), "bytes", measured);
    if (bytes > join.driver.settings.get("optimizer.broadcastSize")) return undefined;
    const streamed = yield* adapter.stage(parentOf(large), freedom);
    const whole: ShuffleDependency = { ...small, reads: { reducers: [0, small.numReducers] } };
    const dataset = reshaped(join, {
      numPartitions: streamed.dataset.numPartitions,
      dependencies: [oneToOne(streamed.dataset), whole],
      compute: operator("joinWhole", { kind, heldIsLeft: side === 0 }),
    });
    const note = `its ${SIDES[side]} side, of ${Math.ceil(bytes / 1024)} KiB, is broadcast, and the other is not shuffled`;
    return { dataset: noted(dataset, note), form: `broadcast ${small.shuffleId} to (${streamed.form})` };
  });
}

/** Shuffles both sides, and gives a skewed partition several tasks. */
export function split(adapter: Adapter, dataset: Dataset, options: JoinOptions, freedom: Freedom): Work<Adapted> {
  return Effect.gen(function* () {
    const { probe, cores } = adapter;
    const own = dataset.dependencies as readonly ShuffleDependency[];
    const sides = yield* Effect.forEach(own, (side) => adapter.shuffle(side, freedom));
    const join = yield* sifted(probe, withInputs(dataset, sides));
    const mayReorder = freedom.ignores === "order";
    const form = `${freedom.ignores} of ${sides.map(({ shuffleId }) => shuffleId)}`;
    const streamed = options.heldIsLeft ? 1 : 0;
    const cuttable = MATCHED_SIDES[options.kind]
      .map((side) => 1 - side)
      .filter((side) => side === streamed || mayReorder);
    const cut = Effect.map(measure(probe, join, sides), (all) => all && piecesOf(all, cuttable, cores));
    const maySplit = cores > 1 && cuttable.some((side) => isLarge(parentOf(own[side])));
    const pieces = maySplit ? yield* remembered(holderOf(sides[0]), form, cut) : undefined;
    if (!pieces) {
      const isReordered = mayReorder && sides.some((side, index) => side.shuffleId !== own[index].shuffleId);
      return { dataset: join, form: isReordered ? form : "" };
    }
    const homes = pieces[0].map(({ reducers }) => reducers[0]);
    const dependencies = sides.map((side, index) => ({ ...side, reads: pieces[index] }));
    const inPieces = reshaped(join, { numPartitions: homes.length, dependencies, compute: join.compute });
    const note = `skewed, so its ${join.numPartitions} partitions are split into ${homes.length} tasks`;
    return { dataset: noted(inPieces, note), form: `split ${form}`, homes };
  });
}
