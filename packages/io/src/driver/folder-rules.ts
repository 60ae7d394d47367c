import type { ParquetOptions, ReadOptions } from "@hibana/core";
import * as Effect from "effect/Effect";
import type { Format, FoundFields, Survey } from "../format.ts";
import { closeAll, onDriver } from "../read/bytes.ts";
import type { ReadPlan } from "../read/operator.ts";
import type { Split } from "../read/split.ts";
import { complete } from "../settle.ts";
import { connect } from "../stores/connect.ts";
import type { FolderRules } from "./narrow.ts";
import { CONCURRENT } from "./volume.ts";

type Options = ReadOptions & Pick<ParquetOptions, "columns"> & { header?: unknown; skipLines?: unknown };

const UNKNOWN: FoundFields = { names: [], isComplete: false };

/** A file that two paths name may have more folder fields by one than by the other. */
const keyOf = ({ file, fields }: Split): string => `${fields.length} ${file.path}`;

/** The fields of every record, if the program names them itself. */
export function givenNames(format: string, { header }: Options): readonly string[] | undefined {
  return format === "csv" && Array.isArray(header) ? header : undefined;
}

export function folderRules(files: readonly Split[], options: Options, survey: Survey): FolderRules {
  const unchosen = files
    .flatMap(({ fields }) => fields.map(([name]) => name))
    .filter((name) => options.columns?.includes(name) === false);
  return { excluded: new Set([...(survey.ownFields ?? []), ...unchosen]), mayBeOther: !survey.ownFields };
}

/** A record's own field wins over its folder's. This knows, file by file, which fields the records cannot have. */
export class OwnFields {
  private readonly format: Format;
  private readonly plan: ReadPlan;
  /** Whether the folder rules already exclude all the fields that records have. */
  private readonly areKnown: boolean;
  private readonly found = new Map<string, FoundFields>();

  constructor(format: Format, plan: ReadPlan, areKnown: boolean) {
    this.format = format;
    this.plan = plan;
    this.areKnown = areKnown;
  }

  /** Whether it is certain that no record of the file has the field. */
  lacks(split: Split, name: string): boolean {
    // With lines passed over, a saved record becomes the header.
    if (this.areKnown || (split.savedWithout?.includes(name) && !(this.plan.options as Options).skipLines)) return true;
    const found = this.found.get(keyOf(split));
    return found?.isComplete === true && !found.names.includes(name);
  }

  /** Looks into those of the files that could tell more. It gives nothing if there are none. */
  look(splits: readonly Split[]): Effect.Effect<void> | undefined {
    const unseen = splits.filter(
      (split) => !this.found.has(keyOf(split)) && split.fields.some(([name]) => !this.lacks(split, name)),
    );
    if (unseen.length === 0 || !this.format.findFields) return undefined;
    const files = new Map(unseen.map((split) => [keyOf(split), split]));
    const lookAt = ([key, split]: [string, Split]): Effect.Effect<unknown> =>
      Effect.tryPromise(() => this.find(split)).pipe(
        // The task that reads it will say what is wrong.
        Effect.orElseSucceed(() => UNKNOWN),
        Effect.map((found) => this.found.set(key, found)),
      );
    return Effect.forEach(files, lookAt, { ...CONCURRENT, discard: true });
  }

  private async find(split: Split): Promise<FoundFields> {
    const source = onDriver(await complete(connect(this.plan.stores[split.scheme])), split.file);
    try {
      const work = this.format.findFields?.({ ...split, ...source, options: this.plan.options });
      const { names, isComplete } = work ? await complete(work) : UNKNOWN;
      return { names: names.filter((name) => split.fields.some(([field]) => field === name)), isComplete };
    } finally {
      closeAll(source.readers);
    }
  }
}
