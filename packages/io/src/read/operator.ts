import { requireExport } from "@hibana/closure";
import type { ColumnTypes, FileStore } from "@hibana/core";
import {
  type Comparison,
  type Cursor,
  checkComparisons,
  couldPass,
  EVERYTHING,
  type Needs,
  type Operation,
  partitionData,
} from "@hibana/task";
import type { TaskFormat } from "../driver/formats.ts";
import type { Format } from "../format.ts";
import { validatorOf } from "../schema.ts";
import { connect, type StoreRef } from "../stores/connect.ts";
import { closeAll, storedChunks, taking } from "./bytes.ts";
import { contentChunks, isStream } from "./content.ts";
import { parseLines } from "./lines.ts";
import { emit, type Intake, type RecordArgs } from "./records.ts";
import { skimmed } from "./skim.ts";
import type { OpenSplit, SourceOptions, Split } from "./split.ts";

export interface ReadPlan extends TaskFormat {
  readonly stores: Readonly<Record<string, StoreRef>>;
  readonly options: SourceOptions;
  /** For a save of these records. */
  readonly columnTypes?: ColumnTypes | undefined;
  /** The mean size of a partition, if its files can be skimmed. */
  readonly skimBytes?: number | undefined;
  readonly scansAll?: boolean;
  /** The planner adds these two for each action. */
  readonly needs?: Needs;
  readonly comparisons?: readonly Comparison[];
}

/** Reads a partition's splits in turn. */
export function* read(operation: Operation<ReadPlan, RecordArgs>): Cursor {
  const { task, options: plan, args } = operation;
  const { options, settings, needs = EVERYTHING, comparisons = [] } = plan;
  const format = requireExport(plan.format) as Required<Format>;
  const validate = yield* validatorOf(args?.schema, "decode");
  const readers: OpenSplit["readers"] = new Set();
  const stores = new Map<string, FileStore>();
  const intake: Intake = { validate, policy: args?.onBadRecord ?? "fail", isEmpty: true };
  task.defer(() => closeAll(readers));
  const { skim } = operation.wants;
  const whole = partitionData(operation) as readonly Split[];
  const splits = skim && plan.skimBytes ? skimmed(whole, plan.skimBytes, skim) : whole;
  for (const listed of splits) {
    const store = stores.get(listed.scheme) ?? (yield* connect(plan.stores[listed.scheme]));
    stores.set(listed.scheme, store);
    const split: OpenSplit = {
      ...listed,
      end: !format.ownsCompression && isStream(listed.file.path, options) ? Infinity : listed.end,
      store,
      options,
      settings,
      task,
      metrics: task.metrics,
      readers,
      needs,
      scansAll: plan.scansAll,
      textSteps: operation.wants.textSteps,
      declareTypes: (typeAt) => checkComparisons(validate ? [] : comparisons, typeAt, listed.file.path),
      skips(rows, describe) {
        const record = { type: "object", mayBeNull: false } as const;
        if (couldPass(needs.filter, (path) => (path.length > 0 ? describe(path) : record))) return false;
        task.metrics.skippedRecords += rows;
        return true;
      },
      lines: (parse) => parseLines(split, parse),
      *open(start) {
        return taking(yield* (format.ownsCompression ? storedChunks : contentChunks)(split, start, listed.end));
      },
      emit: (records, where) => emit(split, records, where, intake),
    };
    try {
      for (const step of format.read(split)) {
        if (!(step instanceof Promise)) {
          task.metrics.inputRecords += step.length;
          intake.isEmpty &&= step.length === 0;
        }
        yield step;
      }
    } finally {
      closeAll(readers);
    }
  }
  if (intake.isEmpty && splits === whole) args?.emptyPartitions?.add([[operation.partition, intake.firstSkipped]]);
}
