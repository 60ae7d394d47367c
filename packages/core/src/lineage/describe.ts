import type { Dataset } from "./dataset.ts";

const MAX_INDENT = 40;

function lineOf(dataset: Dataset): string {
  const notes = [dataset.level?.name, dataset.checkpoint?.isDone && `${dataset.checkpoint.kind} checkpoint`];
  const name = dataset.name === undefined ? "" : `${dataset.name}: `;
  const suffix = notes.flatMap((note) => (note ? ` [${note}]` : [])).join("");
  return `${name}${dataset.operation}[${dataset.id}] at ${dataset.callSite}${suffix}`;
}

/** The lineage, newest first. Each `+-(n)` starts a stage of `n` partitions that ends in a shuffle. */
export function describe(root: Dataset, notesOn?: (dataset: Dataset) => readonly string[]): string {
  const lines: string[] = [];
  const seen = new Set<Dataset>();
  const pending = [{ dataset: root, depth: 0, marker: `(${root.numPartitions})` }];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { dataset, depth, marker } = next;
    const indent = "   ".repeat(Math.min(depth, MAX_INDENT));
    lines.push(`${indent}${marker} ${lineOf(dataset)}${seen.has(dataset) ? " (see above)" : ""}`);
    if (seen.has(dataset)) continue;
    seen.add(dataset);
    for (const note of [...(dataset.notes ?? []), ...(notesOn?.(dataset) ?? [])])
      lines.push(`${indent} |      ${note}`);
    for (const { kind, parent } of dataset.dependencies.toReversed()) {
      const isStage = kind === "shuffle";
      const marker = isStage ? `+-(${parent.numPartitions}) shuffle of` : " | ";
      pending.push({ dataset: parent as Dataset, depth: isStage ? depth + 1 : depth, marker });
    }
  }
  return lines.join("\n");
}
