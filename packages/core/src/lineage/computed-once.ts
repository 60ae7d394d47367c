import { operator, StorageLevel } from "@hibana/task";
import type { Origin } from "../driver/origin.ts";
import { oneToOne } from "../graph.ts";
import { persist } from "./checkpoint.ts";
import { Dataset } from "./dataset.ts";

/** Whether computing it again would call a service or a command again. */
function callsOutside(root: Dataset): boolean {
  const stage = new Set([root]);
  for (const dataset of stage) {
    if (dataset.level || dataset.checkpoint) continue;
    if (dataset.compute.traits.effects === "outside") return true;
    for (const parent of dataset.narrowParents) stage.add(parent);
  }
  return false;
}

/** The input for an operator that reads it twice. If that would repeat calls, it is a private, persisted copy. */
export function computedOnce(origin: Origin, dataset: Dataset): Dataset {
  if (!callsOutside(dataset)) return dataset;
  const { driver, numPartitions } = dataset;
  const layout = { numPartitions, dependencies: [oneToOne(dataset)], compute: operator("passThrough") };
  const copy = Dataset.resolved(driver, origin, layout);
  persist(copy, StorageLevel.MEMORY_AND_DISK);
  return copy;
}
