import { rows } from "@hibana/records";
import { wait } from "@hibana/task";
import type { Unifier } from "../format.ts";
import { messageOf } from "../settle.ts";
import { type Columns, merge, NULL, pathTo, type StagedParquet, sameStorage, type Type, typeName } from "./types.ts";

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
function conform(own: Type, kept: Type, isGiven: boolean, path = ""): Type {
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

/** Parts that stay in the output decide the schema. Without any, it is the widest of the tasks' own. */
export const unifier: Unifier<{ readonly columns: Columns }, StagedParquet> = {
  *describe(file, { partitionBy }) {
    const [{ readSchema }, { storedType }] = yield* wait(
      Promise.all([import("./reader.ts"), import("./stored-type.ts")]),
    );
    const root = yield* readSchema(file);
    const children = root.children.filter(({ element }) => !partitionBy.includes(element.name));
    return { type: storedType({ ...root, children }), ends: [file.file.size] };
  },
  unify(details, { columns }, kept) {
    let type = details.reduce((all, written) => merge(all, written.type, ""), NULL);
    try {
      if (kept) type = conform(type, kept.detail.type, columns.isFixed);
    } catch (cause) {
      throw new Error(`The new parts must fit ${kept?.path}. ${messageOf(cause)}`, { cause });
    }
    return {
      options: { columns: { type, isFixed: true } },
      fits: (written) => written.ends.length === 1 && sameStorage(written.type, type),
    };
  },
  *readStaged(file, { ends }) {
    const { readRows } = yield* wait(import("./reader.ts"));
    for (const [index, end] of ends.entries()) {
      yield* readRows(file, { within: [ends[index - 1] ?? 0, end], owns: () => true }, (records) => [rows(records)]);
    }
  },
};
