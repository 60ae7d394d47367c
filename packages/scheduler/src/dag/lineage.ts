import type { RddNode, ShuffleDependency } from "@hibana/core";
import type { Surroundings } from "../machine.ts";

/** What one stage computes and reads. */
export interface Lineage {
  /** The stage's own dataset comes first. */
  readonly rdds: ReadonlySet<RddNode>;
  /** Those among them that are cached whole. */
  readonly cached: ReadonlySet<RddNode>;
  readonly shuffles: ReadonlyMap<number, ShuffleDependency>;
}

function isFullyCached(rdd: RddNode, surroundings: Surroundings): boolean {
  if (!rdd.level) return false;
  for (let partition = 0; partition < rdd.numPartitions; partition++) {
    if (surroundings.cachedOn(rdd.id, partition).length === 0) return false;
  }
  return true;
}

function walk(root: RddNode, stopsAt: (rdd: RddNode) => boolean): Lineage {
  const rdds = new Set([root]);
  const cached = new Set<RddNode>();
  const shuffles = new Map<number, ShuffleDependency>();
  // A set's iterator also visits what is added on the way.
  for (const rdd of rdds) {
    if (stopsAt(rdd)) {
      cached.add(rdd);
      continue;
    }
    for (const dependency of rdd.dependencies) {
      if (dependency.kind === "narrow") rdds.add(dependency.parent);
      else shuffles.set(dependency.shuffleId, dependency);
    }
  }
  return { rdds, cached, shuffles };
}

/** A dataset that a stage may compute, even if it lies behind a cache. */
export function findInStage(root: RddNode, rddId: number): RddNode | undefined {
  return walk(root, ({ id }) => id === rddId)
    .cached.values()
    .next().value;
}

/**
 * Walks back to the nearest shuffles and fully cached datasets. `missed` names shuffles that tasks have failed to read:
 * those are needed even behind a cache, which has evidently let the tasks down.
 */
export function lineageOf(root: RddNode, missed: ReadonlySet<number>, surroundings: Surroundings): Lineage {
  const visible = walk(root, (rdd) => isFullyCached(rdd, surroundings));
  if (missed.isSubsetOf(visible.shuffles)) return visible;
  const hidden = [...walk(root, () => false).shuffles].filter(([shuffleId]) => missed.has(shuffleId));
  return { ...visible, shuffles: new Map([...visible.shuffles, ...hidden]) };
}
