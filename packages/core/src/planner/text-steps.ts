import type { FieldPath, StepCall } from "@hibana/task";
import type { Dataset } from "../lineage/dataset.ts";
import { mapConditions } from "./callbacks/paths.ts";
import { PARSED, textLayoutOf } from "./callbacks/text.ts";
import { textFlowOf } from "./flows.ts";
import { fieldsNote } from "./notes.ts";
import { isWhole, partOf, toDemand, type Use } from "./use.ts";
import { sourceUse } from "./wants.ts";

/** What is used of each result of `JSON.parse` in a value. */
function parsedIn(use: Use | undefined, path: FieldPath): [FieldPath, Use][] {
  if (use === undefined || isWhole(use)) return [];
  return [...use].flatMap(([name, inner]): [FieldPath, Use][] =>
    name === PARSED ? [[[...path, name], sourceUse(inner)]] : parsedIn(inner, [...path, name]),
  );
}

/** Tells a stand-in how to run on the bytes of lines, if it is a step that can, and so are all since the file. */
export function addTextStep(dataset: Dataset, use: Use): void {
  const { compute, original = dataset } = dataset;
  const [parent] = dataset.narrowParents;
  if (compute.code || compute.kind === "flatMapValues" || !parent || parent.level) return;
  if (parent.compute.code ? !parent.hasLines : !parent.compute.onText) return;
  const flow = textFlowOf(original.compute as StepCall, dataset);
  const { rows, callback, result } = flow;
  const kind = compute.kind === "filter" || compute.kind === "flatMap" ? compute.kind : "map";
  const layout = kind === "map" ? textLayoutOf(result, use) : callback && textLayoutOf(callback.result, "");
  if (!rows || !layout) return;
  const parses = parsedIn(partOf(flow.needs(use), "0"), []);
  const parsed = Object.fromEntries(parses.map(([path, inner]) => [JSON.stringify(path), toDemand(inner)]));
  const hazards = mapConditions(rows.hazards, (condition) => ({ ...condition, path: condition.path.slice(1) }));
  dataset.compute = { ...compute, onText: { kind, layout, hazards, used: toDemand(use), parsed } };
  dataset.notes = ["may run on the lines' bytes", ...parses.map(([, inner]) => fieldsNote("parses", inner))];
}
