import type { ColumnTypes, SourceTypes } from "../services/column-types.ts";
import type { Dataset } from "./dataset.ts";

const formerColumns = new WeakMap<Dataset, SourceTypes["columns"]>();

/** A scan's plan has the columns of its files, where those have types. */
function scannedColumns({ compute }: Dataset): ColumnTypes | undefined {
  return compute.kind === "scan" ? (compute.options as { columnTypes?: ColumnTypes }).columnTypes : undefined;
}

function passesRecordsOn(dataset: Dataset): boolean {
  const { kind, args } = dataset.compute;
  return kind === "filter" || kind === "coalesce" || (!args && !!scannedColumns(dataset));
}

export function sourceTypesOf({ lineage }: Dataset): SourceTypes {
  const columns = lineage.flatMap((dataset) => formerColumns.get(dataset) ?? scannedColumns(dataset) ?? []);
  return { columns: [...new Set(columns)], areUnchanged: lineage.every(passesRecordsOn) };
}

/** Call it before a checkpoint replaces a dataset's lineage. */
export function keepSourceTypes(dataset: Dataset): void {
  formerColumns.set(dataset, sourceTypesOf(dataset).columns);
}
