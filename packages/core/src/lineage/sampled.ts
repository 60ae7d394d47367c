import { preview } from "@hibana/records";
import { operator, type SampleOptions, type Snapshot } from "@hibana/task";
import { checkBoolean } from "../driver/checks.ts";
import { Misuse, now, type Origin, snapshot } from "../driver/origin.ts";
import { UsageError } from "../errors.ts";
import type { Dataset, Layout } from "./dataset.ts";
import { partitionwise, startsOf } from "./narrow.ts";
import { withSettledOrder } from "./shuffled.ts";

export function randomSeed(): number {
  return Math.floor(Math.random() * 2 ** 53);
}

type Fractions = ReadonlyMap<unknown, number>;

function checkFraction(withReplacement: boolean, fraction: number): number {
  checkBoolean("withReplacement", withReplacement);
  if (Number.isFinite(fraction) && fraction >= 0 && (withReplacement || fraction <= 1)) return fraction;
  throw new Misuse(`a fraction must be ${withReplacement ? "0 or more" : "from 0 to 1"}, but is ${preview(fraction)}.`);
}

/** Draws follow the order of records, so that is settled first, unless it is one that the user asked for. */
function sampled(origin: Origin, parent: Dataset, draw: SampleOptions, fractions?: Snapshot<Fractions>): Layout {
  const source = parent.isSorted ? parent : withSettledOrder(origin, parent);
  return partitionwise([source], operator("sample", draw, fractions));
}

export function sample(parent: Dataset, withReplacement: boolean, fraction: number, seed = randomSeed()): Dataset {
  return parent.derive("sample", (origin) =>
    sampled(origin, parent, { seed, withReplacement, from: 0, fraction: checkFraction(withReplacement, fraction) }),
  );
}

export function sampleByKey(
  parent: Dataset,
  withReplacement: boolean,
  fractions: Fractions,
  seed = randomSeed(),
): Dataset {
  const args = now(() => {
    if (!(fractions instanceof Map)) throw new Misuse(`the fractions must be a Map, but are ${preview(fractions)}.`);
    for (const fraction of fractions.values()) checkFraction(withReplacement, fraction);
    return snapshot(fractions);
  });
  const draw = { seed, withReplacement, from: 0, fraction: 0 };
  return parent.derive("sampleByKey", (origin) => sampled(origin, parent, draw, args()));
}

export function randomSplit(parent: Dataset, weights: readonly number[], seed = randomSeed()): Dataset[] {
  if (!Array.isArray(weights) || weights.length === 0) {
    throw new UsageError({ message: `randomSplit expects weights, such as [0.8, 0.2], but got ${preview(weights)}.` });
  }
  const edges = startsOf(weights);
  const total = edges[weights.length];
  const isValid = total > 0 && weights.every((weight) => Number.isFinite(weight) && weight >= 0);
  // Edges on the grid of the draws add and subtract exactly, so no draw falls between two splits.
  const edge = (index: number): number => Math.round((edges[index] / total) * 2 ** 32) / 2 ** 32;
  return weights.map((_, index) =>
    parent.derive("randomSplit", (origin) => {
      if (!isValid) throw new Misuse("the weights must be 0 or more, and not all 0.");
      const from = edge(index);
      return sampled(origin, parent, { seed, withReplacement: false, from, fraction: edge(index + 1) - from });
    }),
  );
}
