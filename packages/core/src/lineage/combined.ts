import { preview } from "@hibana/records";
import { operator } from "@hibana/task";
import * as Effect from "effect/Effect";
import { checkPartitionCount } from "../driver/checks.ts";
import type { Driver } from "../driver/driver.ts";
import { attemptAfter, Misuse, type Origin } from "../driver/origin.ts";
import { type NarrowDependency, rangeDependency } from "../graph.ts";
import { Dataset, type Layout } from "./dataset.ts";
import { partitionwise, startsOf } from "./narrow.ts";

// Operators whose partitions are made of whole partitions of their parents.

/** Looks through unions that nothing else has used, so that `all = all.union(next)` in a loop stays one level deep. */
function unionMembers(parents: readonly Dataset[]): Dataset[] {
  const members: Dataset[] = [];
  const pending = parents.toReversed();
  const opened = new Set<Dataset>();
  for (let next = pending.pop(); next; next = pending.pop()) {
    const inner = !next.level && !next.checkpoint && !opened.has(next) && next.unionOf;
    opened.add(next);
    if (inner) for (const member of inner.toReversed()) pending.push(member);
    else members.push(next);
  }
  return members;
}

function unionLayout(origin: Origin, members: readonly Dataset[]): Layout {
  const parents = members.filter((member) => member.numPartitions > 0);
  const identity = parents[0]?.partitioning?.identity;
  if (identity !== undefined && parents.every((parent) => parent.partitioning?.identity === identity)) {
    return partitionwise(parents, operator("interleave"));
  }
  return concatenation(origin, parents);
}

/** Placing or computing a partition looks at every dependency, so a wider union becomes a tree. */
const MAX_UNION_WIDTH = 32;

function concatenation(origin: Origin, parents: readonly Dataset[]): Layout {
  if (parents.length > MAX_UNION_WIDTH) {
    const branches = evenGroups(MAX_UNION_WIDTH, [...parents.keys()]).map((indexes) => {
      const branch = indexes.map((index) => parents[index]);
      return branch.length === 1
        ? branch[0]
        : Dataset.resolved(branch[0].driver, origin, concatenation(origin, branch));
    });
    return concatenation(origin, branches);
  }
  const starts = startsOf(parents.map((parent) => parent.numPartitions));
  const dependencies = parents.map((parent, index) => rangeDependency(parent, starts[index]));
  return { numPartitions: starts[parents.length], dependencies, compute: operator("union", starts) };
}

export function union(driver: Driver, parents: readonly Dataset[]): Dataset {
  const dataset = Dataset.define(driver, "union", [], (origin) => {
    const members = unionMembers(parents);
    if (members.some((member) => member.driver !== driver)) throw new Misuse("the RDDs belong to different contexts.");
    const resolved = Effect.forEach(members, (member) => member.resolve());
    return attemptAfter(origin, resolved, (all) => unionLayout(origin, all));
  });
  dataset.unionOf = parents;
  return dataset;
}

export function cartesian(left: Dataset, right: Dataset): Dataset {
  const define = (): Layout => {
    const width = right.numPartitions;
    return {
      numPartitions: left.numPartitions * width,
      dependencies: [
        { kind: "narrow", parent: left, parentPartitions: (partition) => [Math.floor(partition / width)] },
        { kind: "narrow", parent: right, parentPartitions: (partition) => [partition % width] },
      ],
      compute: operator("cartesian", width),
    };
  };
  return left.derive("cartesian", define, right);
}

/** A partition to be coalesced, and the hosts where it is cheapest to compute. */
export interface ParentPartition {
  readonly index: number;
  readonly hosts: readonly string[];
}

/** Puts every parent partition's index in exactly one of at most `maxPartitions` groups. */
export type Coalescer = (maxPartitions: number, parents: readonly ParentPartition[]) => readonly (readonly number[])[];

function evenGroups(count: number, indexes: readonly number[]): number[][] {
  const edge = (group: number): number => Math.floor((group * indexes.length) / count);
  return Array.from({ length: count }, (_, group) => indexes.slice(edge(group), edge(group + 1)).sort((a, b) => a - b));
}

/** Equal groups, of partitions that share a host where possible, and otherwise of neighbours. */
const byLocality: Coalescer = (maxPartitions, parents) => {
  const hosts = Map.groupBy(parents, (parent) => parent.hosts[0]);
  const indexes = (hosts.has(undefined as never) && hosts.size === 2 ? parents : [...hosts.values()].flat()).map(
    ({ index }) => index,
  );
  return evenGroups(Math.min(maxPartitions, parents.length), indexes);
};

function checkGroups(groups: ReturnType<Coalescer>, count: number): number[][] {
  const sorted = Array.isArray(groups) && groups.every(Array.isArray) ? groups.flat().sort((a, b) => a - b) : undefined;
  if (sorted?.length === count && sorted.every((index, at) => index === at)) return groups.map((group) => [...group]);
  throw new Misuse(`the coalescer must use each of the ${count} partitions exactly once, but gave ${preview(groups)}.`);
}

export function coalesce(parent: Dataset, maxPartitions: number, coalescer?: Coalescer): Dataset {
  return parent.derive("coalesce", (origin) => {
    checkPartitionCount(maxPartitions);
    const indexes = Array.from({ length: parent.numPartitions }, (_, index) => index);
    // Sorted partitions must stay in their order, wherever they are.
    const ignoresHosts = !coalescer && (parent.isSorted || maxPartitions >= indexes.length);
    const described = Effect.forEach(indexes, (index) =>
      Effect.map(parent.driver.services.dag.preferredLocations(parent, index), (locations) => ({
        index,
        hosts: ignoresHosts ? [] : [...new Set(locations.map(({ host }) => host))],
      })),
    );
    return attemptAfter(origin, described, (parents) => {
      const groups = checkGroups((coalescer ?? byLocality)(maxPartitions, parents), indexes.length);
      const dependency: NarrowDependency = { kind: "narrow", parent, parentPartitions: (group) => groups[group] };
      return { numPartitions: groups.length, dependencies: [dependency], compute: operator("coalesce", groups) };
    });
  });
}
