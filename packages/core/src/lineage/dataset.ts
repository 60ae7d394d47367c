import type { ModuleRef } from "@hibana/closure";
import type { Compute, Filter, OperatorCall, OperatorTraits, StorageLevel } from "@hibana/task";
import * as Effect from "effect/Effect";
import { callSite } from "../driver/call-site.ts";
import { checkPartitionCount } from "../driver/checks.ts";
import type { Driver } from "../driver/driver.ts";
import { attempt, attemptAfter, checkOwner, Misuse, type Origin, type Work } from "../driver/origin.ts";
import type { Dependency, Determinism, Partitioning, RddNode, SourceSpec } from "../graph.ts";
import { estimateOf, isLarge } from "./estimates.ts";

/** Lineage is computed on a fresh stack at every multiple of this depth. */
export const DETACH_DEPTH = 128;

/** Planning walks back to the tables for each action, so an iterative job is planned only this far from them. */
const MAX_PLANNED_DISTANCE = 128;

/** What is known about a dataset once its parents are known. The rest follows from its operator's traits. */
export interface Layout extends SourceSpec {
  readonly dependencies?: readonly Dependency[];
  /** For a shuffle or a checkpoint, which have no narrow parent to take them from. */
  readonly partitioning?: Partitioning | undefined;
  readonly isSorted?: boolean;
  /** It only puts together the parts that a shuffle's partitions were divided into. */
  readonly gathersParts?: boolean;
  /** Versions of classes that its records may bear, other than those that its functions or parents keep alive. */
  readonly classes?: readonly object[];
}

/** It may throw `Misuse`. An Effect is for work that takes time, such as listing files or sampling keys. */
export type Define = (origin: Origin) => Layout | Work<Layout>;

/** What the planner can learn of a dataset that is not resolved yet. */
export interface Outline {
  /** The operator of one that is computed partition by partition. */
  readonly step?: () => OperatorCall;
  /** Lists a remote table's files, but for folders that a filter rules out. */
  readonly listFiltered?: ((filter: Filter) => Work<Layout>) | undefined;
}

interface Definition extends Outline {
  readonly parents: readonly Dataset[];
  readonly define: Define;
  lock?: Effect.Semaphore;
}

type Modules = ReadonlyMap<string, ModuleRef>;

const NO_MODULES: Modules = new Map();
const NO_NOTES: readonly string[] = [];

function determinismOf({ determinism }: OperatorTraits, dependencies: readonly Dependency[]): Determinism {
  const inputs = dependencies.map(({ parent }) => parent.determinism);
  if (inputs.includes("indeterminate")) return "indeterminate";
  if (determinism === "unordered") return "unordered";
  if (determinism === "settled" || !inputs.includes("unordered")) return "determinate";
  return determinism === "orderSensitive" ? "indeterminate" : "unordered";
}

/** Whether a call is proven to give the same results for the same input. A file that has changed fails its read. */
export function isSteadyCall({ kind, traits, args }: Compute): boolean {
  return kind !== "custom" && traits.effects !== "outside" && (args === undefined || args.isSteady === true);
}

function shuffleDistanceOver({ kind, parent }: Dependency): number {
  const { shuffleDistance } = parent as Dataset;
  return shuffleDistance >= 0 || (kind === "shuffle" && isLarge(parent as Dataset)) ? shuffleDistance + 1 : -1;
}

export function refsOf({ code, args }: Compute): readonly ModuleRef[] {
  return [...(code ? [code, ...(code.imports ?? [])] : []), ...(args?.modules ?? [])];
}

/** Gives the same map when there is nothing to add, so that a long lineage shares one. */
export function withModules(modules: Modules, refs: Iterable<ModuleRef>): Modules {
  const missing = [...refs]
    .map((ref) => [`${ref.export} ${ref.module}`, ref] as const)
    .filter(([key]) => !modules.has(key));
  return missing.length === 0 ? modules : new Map([...modules, ...missing]);
}

/**
 * A node of the lineage graph. It starts as a definition, so that every operator returns at once. The first action to
 * reach it resolves it, parents first, which settles its partitions and decides between narrow and shuffle dependencies.
 */
export class Dataset implements RddNode {
  readonly driver: Driver;
  readonly id: number;
  readonly operation: string;
  readonly callSite: string;
  name: string | undefined;
  level: StorageLevel | undefined;
  levelChanges = 0;
  checkpoint: { readonly kind: "reliable" | "local"; isDone: boolean; readonly lock: Effect.Semaphore } | undefined;
  definition: Definition | undefined;
  /** The members of a union, until it is resolved. */
  unionOf: readonly Dataset[] | undefined;
  /** Whether its blocks are dropped when it becomes unreachable. */
  isWatched = false;

  // These are set when it is resolved.
  numPartitions = 0;
  dependencies: readonly Dependency[] = [];
  compute!: OperatorCall;
  partitioning: Partitioning | undefined;
  determinism: Determinism = "determinate";
  /** Whether all the code of its lineage is proven to give the same results on each run. */
  isSteady = false;
  preferredLocations: Layout["preferredLocations"];
  partitionData: Layout["partitionData"];
  folders: Layout["folders"];
  narrow: Layout["narrow"];
  hasLines: Layout["hasLines"];
  /** The longest way back to a source that can be narrowed or has lines, or -1 if there is none. */
  tableDistance = -1;
  original: Dataset | undefined;
  notes: readonly string[] | undefined;
  estimatedBytes = 0;
  /** The longest way back to a large shuffle, or -1 if there is none. */
  shuffleDistance = -1;
  gathersParts = false;
  readsFiles = false;
  /** How jobs have adapted it, in words. */
  adaptations: readonly string[] = NO_NOTES;
  isEmptyAt: ((partition: number) => boolean) | undefined;
  isSorted = false;
  classes: Layout["classes"];
  /** These four cover its narrow ancestors too. */
  depth = 0;
  waits = false;
  /** It is deep, or uses an `executorLocal`. */
  startsWithWait = false;
  modules: Modules = NO_MODULES;

  private constructor(driver: Driver, origin: Origin) {
    this.driver = driver;
    this.id = driver.nextId("dataset");
    this.operation = origin.operation;
    this.callSite = origin.callSite;
  }

  static define(
    driver: Driver,
    operation: string,
    parents: readonly Dataset[],
    define: Define,
    outline?: Outline,
  ): Dataset {
    const dataset = new Dataset(driver, { operation, callSite: callSite() });
    dataset.definition = { parents, define, ...outline };
    return dataset;
  }

  /** An inner step of an operator whose parents are resolved already. */
  static resolved(driver: Driver, origin: Origin, layout: Layout): Dataset {
    return new Dataset(driver, origin).adopt(layout);
  }

  derive(operation: string, define: Define, ...others: readonly Dataset[]): Dataset {
    return Dataset.define(this.driver, operation, [this, ...others], define);
  }

  get isPlanned(): boolean {
    return this.tableDistance >= 0 && this.tableDistance <= MAX_PLANNED_DISTANCE;
  }

  get isAdaptable(): boolean {
    return this.shuffleDistance >= 0 && this.shuffleDistance <= MAX_PLANNED_DISTANCE;
  }

  /** A copy for one job's plan, with the same id. */
  standIn(changes: Partial<Dataset>): Dataset {
    return Object.assign(Object.create(Dataset.prototype), this, { original: this.original ?? this }, changes);
  }

  get narrowParents(): Dataset[] {
    return this.dependencies.filter(({ kind }) => kind === "narrow").map(({ parent }) => parent as Dataset);
  }

  /** It and all its ancestors. */
  get lineage(): Dataset[] {
    const lineage = new Set<Dataset>([this]);
    for (const dataset of lineage) for (const { parent } of dataset.dependencies) lineage.add(parent as Dataset);
    return [...lineage];
  }

  get foldersRead(): string[] {
    return [...new Set(this.lineage.flatMap(({ folders = [] }) => folders))];
  }

  /** What must be kept with its records if they are to outlive its lineage. */
  get classesInLineage(): object[] {
    const all = this.lineage.flatMap(({ classes = [], compute }) => classes.concat(compute.args?.classes ?? []));
    return [...new Set(all)];
  }

  adopt(layout: Layout): this {
    const { compute, dependencies = [] } = layout;
    const { traits, args } = compute;
    checkOwner(this.driver, args);
    checkOwner(this.driver, layout.partitioning?.custom);
    this.numPartitions = checkPartitionCount(layout.numPartitions, 0);
    this.definition = undefined;
    this.unionOf = undefined;
    this.dependencies = dependencies;
    this.compute = compute;
    this.preferredLocations = layout.preferredLocations;
    this.partitionData = layout.partitionData;
    this.folders = layout.folders;
    this.classes = layout.classes;
    this.narrow = layout.narrow;
    this.hasLines = layout.hasLines;
    const distance = Math.max(-1, ...dependencies.map(({ parent }) => (parent as Dataset).tableDistance));
    this.tableDistance = distance < 0 && !layout.narrow && !layout.hasLines ? -1 : distance + 1;
    this.estimatedBytes = estimateOf(layout);
    this.shuffleDistance = dependencies.reduce((most, each) => Math.max(most, shuffleDistanceOver(each)), -1);
    this.readsFiles = layout.folders !== undefined || dependencies.some(({ parent }) => (parent as Dataset).readsFiles);
    this.gathersParts = layout.gathersParts ?? false;
    this.determinism = determinismOf(traits, dependencies);
    this.isSteady =
      isSteadyCall(compute) &&
      !layout.classes?.length &&
      dependencies.every(({ parent }) => (parent as Dataset).isSteady);
    const parents = this.narrowParents;
    this.partitioning = layout.partitioning ?? (traits.keepsPartitioning ? parents[0]?.partitioning : undefined);
    this.isSorted = layout.isSorted ?? traits.isSorted ?? parents.some((parent) => parent.isSorted);
    this.depth = parents.reduce((depth, parent) => Math.max(depth, parent.depth + 1), 0);
    const parentWaitsFirst = parents.some((parent) => parent.startsWithWait);
    const usesLocal = args?.handles?.some((handle) => handle.startsWithWait) === true;
    this.startsWithWait = parentWaitsFirst || usesLocal || this.depth >= DETACH_DEPTH;
    const addsWaits = traits.waits === "betweenPartitions" ? parentWaitsFirst : traits.waits;
    this.waits = addsWaits || parents.some((parent) => parent.waits);
    const inherited = parents.slice(1).flatMap((parent) => [...parent.modules.values()]);
    this.modules = withModules(parents[0]?.modules ?? NO_MODULES, [...inherited, ...refsOf(compute)]);
    return this;
  }

  /** Resolves it and its ancestors, without recursion. A failure is not remembered: a missing file may appear. */
  resolve(): Work<this> {
    return Effect.gen(this, function* () {
      const stack: Dataset[] = [this];
      while (stack.length > 0) {
        const dataset = stack[stack.length - 1];
        const unresolved = dataset.definition?.parents.filter((parent) => parent.definition) ?? [];
        for (const parent of unresolved.reverse()) stack.push(parent);
        if (unresolved.length === 0) yield* (stack.pop() as Dataset).resolveOwn();
      }
      return this;
    });
  }

  private resolveOwn(): Work<unknown> {
    const { definition } = this;
    if (!definition) return Effect.void;
    const defined = attempt(this, () => {
      if (definition.parents.some((parent) => parent.driver !== this.driver)) {
        throw new Misuse("the RDDs belong to different contexts.");
      }
      const layout = this.definition && definition.define({ operation: this.operation, callSite: this.callSite });
      return layout && !Effect.isEffect(layout) ? void this.adopt(layout) : layout;
    });
    return Effect.flatMap(defined, (slow) => {
      if (!slow) return Effect.void;
      definition.lock ??= Effect.unsafeMakeSemaphore(1);
      const adopted = attemptAfter(this, slow, (layout) => this.adopt(layout));
      return definition.lock.withPermits(1)(Effect.suspend(() => (this.definition ? adopted : Effect.void)));
    });
  }
}
