import { type FileEntry, FileError, type ListedFile, type Paths } from "@hibana/core";
import * as Effect from "effect/Effect";
import { type Input, type ListOptions, listInputs } from "./listing.ts";
import { withTableFacts } from "./table.ts";
import { locate, type Stores } from "./volume.ts";

/** What the driver will read, in all, to tell a file that grows from one that is written again. */
const PINNED_BYTES = 8 * 1024 * 1024;
const PINNED_FILES = 1024;

function checkTimes(inputs: readonly Input[]): Effect.Effect<void, FileError> {
  const path = inputs.find(({ file }) => file.modified === undefined)?.file.path;
  if (path === undefined) return Effect.void;
  return new FileError({ path, message: `The file system of ${path} does not say when its files were modified.` });
}

export function listFiles(stores: Stores, paths: Paths): Effect.Effect<ListedFile[], FileError> {
  return listInputs(stores, paths, { mayBeEmpty: true }).pipe(
    Effect.tap(checkTimes),
    Effect.map((inputs) =>
      inputs.map(({ file: { path, size, modified } }) => ({ path, size, modified: new Date(modified as number) })),
    ),
  );
}

/** Lets the most recently modified files grow while they are read. Any change to the others is an error. */
function pinned(stores: Stores, inputs: readonly Input[]): Effect.Effect<Input[], FileError> {
  const files = inputs.toSorted((a, b) => (b.file.modified ?? 0) - (a.file.modified ?? 0)).slice(0, PINNED_FILES);
  const pins = new Map<FileEntry, FileEntry>();
  return Effect.gen(function* () {
    for (const group of Map.groupBy(files, ({ scheme }) => scheme).values()) {
      const { volume, path } = yield* locate(stores, group[0].file.path);
      yield* volume.use("read", path, async (store) => {
        // Small files leave their share to the larger ones.
        let [bytes, count] = [PINNED_BYTES, group.length];
        for (const { file } of store.pin ? group.sort((a, b) => a.file.size - b.file.size) : []) {
          const budget = Math.floor(bytes / count--);
          pins.set(file, (await store.pin?.(file, budget)) ?? file);
          bytes -= Math.min(budget, file.size);
        }
      });
    }
    return inputs.map((input) => ({ ...input, file: pins.get(input.file) ?? input.file }));
  });
}

export interface InputOptions extends ListOptions {
  readonly modifiedAfter?: Date | undefined;
  /** Whether the first part of a file that has grown is still the file that was listed. */
  readonly mayGrow: boolean;
  readonly typesFolders: boolean;
}

/** The files that a dataset reads. */
export function inputsOf(stores: Stores, paths: Paths, options: InputOptions): Effect.Effect<Input[], FileError> {
  const after = options.modifiedAfter?.getTime();
  return Effect.gen(function* () {
    const listed = yield* listInputs(stores, paths, { mayBeEmpty: after !== undefined, ...options });
    // Older files count too, or a field's type would change from one day's run to the next.
    let inputs: Input[] = withTableFacts(listed, options.typesFolders);
    if (after !== undefined) {
      yield* checkTimes(inputs);
      inputs = inputs.filter(({ file }) => (file.modified as number) > after);
    }
    return options.mayGrow ? yield* pinned(stores, inputs) : inputs;
  });
}
