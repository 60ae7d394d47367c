import { dominantShare, EPSILON, emptyTally, type Room, type Tally } from "@hibana/cluster";
import { didYouMean } from "@hibana/core";
import type { YarnApplication } from "./application.ts";

/** Each is keyed by a queue's path below the root, such as `prod.etl`. */
export interface QueueSettings {
  readonly capacity: Readonly<Record<string, number>>;
  readonly maximumCapacity: Readonly<Record<string, number>>;
  readonly userLimitFactor: Readonly<Record<string, number>>;
}

export interface Queue {
  readonly path: string;
  /** Itself, and then its ancestors up to the root. */
  readonly lineage: readonly Queue[];
  readonly children: Queue[];
  /** The applications of a leaf, in order of arrival. */
  readonly members: Set<YarnApplication>;
  /** These three are fractions of the whole cluster. */
  readonly guarantee: number;
  readonly maximum: number;
  readonly userLimit: number;
  readonly used: Tally;
  /** What preemption is winning back for it. */
  readonly claimed: Tally;
}

function byPath(values: Readonly<Record<string, number>>): Map<string, number> {
  return new Map(Object.entries(values).map(([path, value]) => [path.replace(/^root\./, ""), value]));
}

function makeQueue(path: string, parent: Queue | undefined, limits: readonly [number, number, number]): Queue {
  const [guarantee, maximum, userLimit] = limits;
  const lineage: Queue[] = [];
  const holdings = { members: new Set<YarnApplication>(), used: emptyTally(), claimed: emptyTally() };
  const queue = { path, lineage, children: [], guarantee, maximum, userLimit, ...holdings };
  lineage.push(queue, ...(parent?.lineage ?? []));
  parent?.children.push(queue);
  return queue;
}

/** The capacity queues. Applications run in the leaves. */
export class QueueTree {
  readonly root = makeQueue("root", undefined, [1, 1, Infinity]);
  readonly all = [this.root];
  readonly leaves: readonly Queue[];

  /** Throws a `RangeError` that says what is wrong with the settings. */
  constructor(settings: QueueSettings) {
    const capacities = byPath(settings.capacity);
    const maximums = byPath(settings.maximumCapacity);
    const factors = byPath(settings.userLimitFactor);
    if (capacities.size === 0) capacities.set("default", 100);
    for (const [path, capacity] of [...capacities].sort(([a], [b]) => (a < b ? -1 : 1))) {
      if (!/^[\w-]+(\.[\w-]+)*$/.test(path) || path === "root")
        throw new RangeError(`"${path}" cannot name a queue: use letters, digits, _ and -, with dots between levels.`);
      const parentPath = path.includes(".") ? path.slice(0, path.lastIndexOf(".")) : "root";
      const parent = this.all.find((queue) => queue.path === parentPath);
      if (!parent) throw new RangeError(`Queue ${path} has no parent. Set "yarn.capacity.${parentPath}".`);
      const maximum = maximums.get(path) ?? 100;
      if (maximum < capacity)
        throw new RangeError(`Queue ${path} has a maximum of ${maximum}%, below its capacity of ${capacity}%.`);
      const guarantee = (parent.guarantee * capacity) / 100;
      const factor = factors.get(path) ?? Infinity;
      const userLimit = factor === Infinity ? factor : guarantee * factor;
      this.all.push(makeQueue(path, parent, [guarantee, (parent.maximum * maximum) / 100, userLimit]));
    }
    this.leaves = this.all.filter((queue) => queue.children.length === 0);
    for (const { path, children } of this.all) {
      const sum = children.reduce((sum, child) => sum + (capacities.get(child.path) ?? 0), 0);
      if (children.length > 0 && Math.abs(sum - 100) > 1e-6)
        throw new RangeError(`The capacities of the queues under ${path} come to ${sum}%, and must come to 100%.`);
    }
    for (const path of maximums.keys())
      if (!capacities.has(path))
        throw new RangeError(`"yarn.maximumCapacity.${path}" names no queue.${didYouMean(path, capacities.keys())}`);
    for (const path of factors.keys())
      if (!this.leaves.some((leaf) => leaf.path === path))
        throw new RangeError(`"yarn.userLimitFactor.${path}" names no leaf queue.`);
  }

  /** A leaf by its path, or by its own name where no other has that. Otherwise, why there is none. */
  find(name: string): Queue | string {
    const path = name.replace(/^root\./, "");
    const exact = this.leaves.find((leaf) => leaf.path === path);
    const named = exact ? [exact] : this.leaves.filter((leaf) => leaf.path.endsWith(`.${name}`));
    if (named.length === 1) return named[0];
    const paths = (named.length > 0 ? named : this.leaves).map((leaf) => leaf.path);
    const problem = named.length > 0 ? `Several queues are named "${name}"` : `No queue "${name}" takes applications`;
    return `${problem}. Set --queue or "yarn.queue" to one of: ${paths.join(", ")}.`;
  }

  /** The leaves, with the queue that has least of its guarantee first at every level. */
  *byNeed(total: Room, queue = this.root): Generator<Queue> {
    if (queue.children.length === 0) yield queue;
    const load = (child: Queue): number =>
      (dominantShare(total, child.used) + EPSILON) / (child.guarantee + EPSILON ** 2);
    for (const child of queue.children.toSorted((a, b) => load(a) - load(b))) yield* this.byNeed(total, child);
  }
}
