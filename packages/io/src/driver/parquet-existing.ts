import type { FileError } from "@hibana/core";
import { emptyMetrics } from "@hibana/task";
import * as Effect from "effect/Effect";
import { NULL, pathTo, type Struct, sameStorage, type Type, typeName } from "../parquet/types.ts";
import { childOf, parentOf } from "../paths.ts";
import { complete } from "../settle.ts";
import type { OutputSpec } from "./committer.ts";
import { filesBelow } from "./listing.ts";

/** A part that a save leaves in its output, beside its own. */
export interface KeptPart {
  readonly path: string;
  readonly type: Struct;
}

/** `written` holds the partition folders that the save writes. */
export function keptPart(
  output: OutputSpec,
  written: readonly string[],
): Effect.Effect<KeptPart | undefined, FileError> {
  const { volume, mode, partitionBy } = output;
  return Effect.gen(function* () {
    if (written.length === 0 || (mode !== "append" && partitionBy.length === 0)) return undefined;
    const replaced = new Set(mode === "append" ? [] : written.map((folder) => childOf(output.path, folder)));
    const files = (yield* filesBelow(output)).map(({ file }) => file);
    const file = files.findLast(({ path, size }) => size > 0 && !replaced.has(`${parentOf(path)}/`));
    if (!file) return undefined;
    const type = yield* volume.use("add Parquet parts beside", file.path, async (store) => {
      const [{ readSchema }, { storedType }] = await Promise.all([
        import("../parquet/reader.ts"),
        import("../parquet/stored-type.ts"),
      ]);
      const root = await complete(readSchema({ store, file, metrics: emptyMetrics(), readers: new Set() }));
      const children = root.children.filter(({ element }) => !partitionBy.includes(element.name));
      return storedType({ ...root, children }) as Struct;
    });
    return { path: file.path, type };
  });
}

/** What inferred values can be stored as. Each value is still checked when it is written. */
const CONVERSIONS: Readonly<Record<string, readonly string[]>> = {
  whole: ["int32", "int64", "float", "decimal"],
  double: ["float", "decimal"],
  int64: ["int32", "double", "decimal"],
  string: ["decimal", "date", "timestamp", "timestamp(ns)"],
  timestamp: ["date", "timestamp(ns)"],
};

/**
 * The type that new parts take from a kept one. Inferred columns give way to it and cannot be added to. Given ones
 * must equal it where both have them.
 */
export function conform(own: Type, kept: Type, isGiven: boolean, path = ""): Type {
  if (own.kind === "null") return kept;
  if (own.kind === "struct" && kept.kind === "struct") {
    const [ours, theirs] = [new Map(own.fields), new Map(kept.fields)];
    const added = own.fields.filter(([name]) => !theirs.has(name));
    if (added.length > 0 && !isGiven) {
      throw new Error(
        `It has no column "${pathTo(path, added[0][0])}". To add one, give the column types in "schema".`,
      );
    }
    const shared = kept.fields.map(
      ([name, type]) => [name, conform(ours.get(name) ?? NULL, type, isGiven, pathTo(path, name))] as const,
    );
    return { kind: "struct", fields: [...shared, ...added] };
  }
  const inside = (a: Type, b: Type): Type => conform(a, b, isGiven, `${path}[]`);
  if (own.kind === "list" && kept.kind === "list") return { kind: "list", item: inside(own.item, kept.item) };
  if (own.kind === "map" && kept.kind === "map") {
    return { kind: "map", key: inside(own.key, kept.key), value: inside(own.value, kept.value) };
  }
  if (sameStorage(own, kept) || (!isGiven && CONVERSIONS[own.kind]?.includes(kept.kind))) return kept;
  throw new Error(
    `Its column "${path}" is of type ${typeName(kept)}, but the new values are ${typeName(own)}. Convert them, or save into a new folder.`,
  );
}
