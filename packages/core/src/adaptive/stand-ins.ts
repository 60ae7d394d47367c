import { cached } from "@hibana/runtime";
import type { SinkCall } from "@hibana/task";
import type { Dependency, ShuffleDependency } from "../graph.ts";
import type { Dataset, Layout } from "../lineage/dataset.ts";
import { holderOf, memoryOf } from "./measures.ts";

/** A stand-in for a dataset. */
export interface Adapted {
  readonly dataset: Dataset;
  /** Names how its partitions differ from the dataset's own. It is empty if they do not. */
  readonly form: string;
  /** If its partitions are pieces of the dataset's, the one that each belongs to. */
  readonly homes?: readonly number[];
}

export const parentOf = ({ parent }: Dependency): Dataset => parent as Dataset;

export function withInputs(dataset: Dataset, dependencies: readonly Dependency[]): Dataset {
  const isSame = dependencies.every((each, index) => each === dataset.dependencies[index]);
  return isSame ? dataset : dataset.standIn({ dependencies });
}

export function withParent<Kind extends Dependency>(dependency: Kind, parent: Dataset): Kind {
  return parent === dependency.parent ? dependency : { ...dependency, parent };
}

/** The note goes to the stage's page, and stays for `explain`. */
export function noted(dataset: Dataset, note: string): Dataset {
  const own = dataset.original ?? dataset;
  if (!own.adaptations.includes(note)) own.adaptations = [...own.adaptations, note];
  return dataset.standIn({ notes: [...(dataset.notes ?? []), note] });
}

export const reshaped = (dataset: Dataset, layout: Layout): Dataset => dataset.standIn({}).adopt(layout);

/** A stage in another form has other map tasks, so it writes a shuffle of its own. */
export function rewritten(shuffle: ShuffleDependency, { dataset: parent, form }: Adapted): ShuffleDependency {
  if (!form) return withParent(shuffle, parent);
  const { driver } = parent;
  const version = cached(memoryOf(holderOf(shuffle)), form, () => {
    const made = { shuffleId: driver.nextId("shuffle") };
    driver.cleaner.watch(made, driver.dropShuffle(made.shuffleId));
    return made;
  }) as { shuffleId: number };
  const sink = { ...shuffle.sink, options: { ...(shuffle.sink.options as object), ...version } } as SinkCall;
  return { ...shuffle, ...version, version, original: shuffle.original ?? shuffle, parent, sink };
}
