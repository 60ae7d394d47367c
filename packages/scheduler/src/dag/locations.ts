import { isOneToOne, type Location, type RddNode, type ShuffleDependency } from "@hibana/core";
import { cached } from "@hibana/runtime";
import { isInRange, sliceAt } from "@hibana/task";
import { tally } from "../collections.ts";
import type { SchedulerContext } from "../machine.ts";

/** The share of a reducer's input that makes an executor worth waiting for. */
const REDUCER_SHARE = 0.2;
/** With this many maps or reducers, input is spread too thin to be worth adding up. */
const LARGE_SHUFFLE = 1000;

const NOWHERE: readonly Location[] = [];

/** The nearest dataset along a one-to-one chain that has something to say about location. */
function skipPlainSteps(start: RddNode): RddNode {
  let rdd = start;
  while (!rdd.level && !rdd.preferredLocations && rdd.dependencies.length === 1 && isOneToOne(rdd.dependencies[0])) {
    rdd = rdd.dependencies[0].parent;
  }
  return rdd;
}

/** Finds where partitions are best computed. It remembers the lineage's shape, so use one for one stage attempt. */
export class Locator {
  private readonly shortcuts = new Map<RddNode, RddNode>();
  private readonly context: SchedulerContext;

  constructor(context: SchedulerContext) {
    this.context = context;
  }

  /** Cached blocks, the dataset's own preference, its narrow parents', and last the holders of shuffled input. */
  locate(root: RddNode, rootPartition: number): readonly Location[] {
    const stack: [RddNode, number][] = [[root, rootPartition]];
    const reducers: [ShuffleDependency, number][] = [];
    let seen: Set<string> | undefined;
    for (let next = stack.pop(); next; next = stack.pop()) {
      const rdd = cached(this.shortcuts, next[0], skipPlainSteps);
      const partition = next[1];
      // Only after a fork can a partition be reached twice.
      if (stack.length > 0) seen ??= new Set();
      if (seen && seen.size === seen.add(`${rdd.id}/${partition}`).size) continue;
      const holders = rdd.level ? this.locationsOf(this.context.surroundings.cachedOn(rdd.id, partition)) : NOWHERE;
      const own = holders.length > 0 ? holders : (rdd.preferredLocations?.(partition) ?? NOWHERE);
      if (own.length > 0) return own;
      for (const dependency of rdd.dependencies.toReversed()) {
        if (dependency.kind === "shuffle") reducers.push([dependency, partition]);
        else
          for (const each of dependency.parentPartitions(partition).toReversed()) stack.push([dependency.parent, each]);
      }
    }
    return reducers.length > 0 ? this.mainHolders(reducers) : NOWHERE;
  }

  private mainHolders(reducers: readonly [ShuffleDependency, number][]): readonly Location[] {
    if (!this.context.settings.get("shuffle.reduceLocality.enabled")) return NOWHERE;
    const held = new Map<string, number>();
    let total = 0;
    for (const [{ shuffleId, numReducers, parent, reads }, partition] of reducers) {
      if (numReducers >= LARGE_SHUFFLE || parent.numPartitions >= LARGE_SHUFFLE) return NOWHERE;
      const {
        reducers: [reducer, end],
        maps,
      } = sliceAt(reads, partition);
      // What every task reads whole is no reason to prefer a place.
      if (end > reducer + 1) continue;
      for (const { executorId, bytes, mapIndex } of this.context.outputs.blocks(shuffleId, reducer) ?? []) {
        if (!isInRange(mapIndex, maps)) continue;
        tally(held, executorId, bytes);
        total += bytes;
      }
    }
    return this.locationsOf([...held].filter(([, bytes]) => bytes / total >= REDUCER_SHARE).map(([id]) => id));
  }

  private locationsOf(executorIds: readonly string[]): readonly Location[] {
    return executorIds.flatMap((executorId) => {
      const host = this.context.executors.byId.get(executorId)?.host;
      return host === undefined ? [] : [{ host, executorId }];
    });
  }
}
