import { FileError, type FileStore, type ReadRequest } from "@hibana/core";
import * as Effect from "effect/Effect";
import type { Format, Survey } from "../format.ts";
import { nameOf } from "../paths.ts";
import { onDriver } from "../read/bytes.ts";
import type { Split } from "../read/split.ts";
import { complete, messageOf } from "../settle.ts";
import { connect } from "../stores/connect.ts";
import { hasWildcards } from "./glob.ts";
import type { Stores } from "./volume.ts";

/** Has a format look over a dataset's files, if it wants to. */
export function surveyFiles(
  stores: Stores,
  format: Format,
  files: readonly Split[],
  { paths, options }: ReadRequest,
): Effect.Effect<Survey, FileError> {
  if (!format.survey || files.length === 0) return Effect.succeed({ options: {} });
  const written = [paths].flat().flatMap((path) => path.split(","));
  const names = new Set(written.filter((path) => !hasWildcards(path)).map(nameOf));
  return Effect.tryPromise({
    async try() {
      const connected = new Map<string, FileStore>();
      for (const { scheme } of files)
        if (!connected.has(scheme)) connected.set(scheme, await complete(connect(stores[scheme])));
      const surveyed = files.map(({ scheme, file, fields }) => ({
        ...onDriver(connected.get(scheme) as FileStore, file),
        fields,
        isNamed: names.has(nameOf(file.path)),
      }));
      return (await format.survey?.(surveyed, options)) as Survey;
    },
    catch: (cause) => new FileError({ path: written[0], message: messageOf(cause), cause }),
  });
}
