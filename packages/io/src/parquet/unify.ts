import { rows } from "@hibana/records";
import { wait } from "@hibana/task";
import type { Unifier } from "../format.ts";
import { messageOf } from "../settle.ts";
import { merge } from "./infer.ts";
import { together } from "./ranges.ts";
import {
  type Columns,
  converts,
  familyOf,
  isVoid,
  NULL,
  pathTo,
  type StagedParquet,
  type Struct,
  sameStorage,
  type Type,
  typeName,
} from "./types.ts";
import { widen } from "./widen.ts";

/**
 * The type that new parts take from a kept one. Inferred columns give way to it and cannot be added to. Given ones
 * must equal it where both have them.
 */
function conform(own: Type, kept: Type, isGiven: boolean, path = ""): Type {
  if (own.inferred) return conform(own.inferred, kept, isGiven, path);
  if (own.kind === "null") return kept;
  // Its values are all null, so it has no type to hold new ones to.
  if (isVoid(kept)) return own;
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
  const isAnyTimestamp = own.kind === "timestamp" && familyOf(kept) === "timestamp";
  if (sameStorage(own, kept) || (isGiven ? isAnyTimestamp : converts(own, kept))) return kept;
  throw new Error(
    `Its column "${path}" is of type ${typeName(kept)}, but the new values are ${typeName(own)}. Convert them, or save into a new folder.`,
  );
}

/** The types of the values that a part was given, so that they are read back as they came. */
function asWritten(type: Type): Type {
  if (type.inferred && type.inferred.kind !== "null") return asWritten(type.inferred);
  if (type.kind === "struct")
    return { kind: "struct", fields: type.fields.map(([name, own]) => [name, asWritten(own)]) };
  if (type.kind === "map") return { kind: "map", key: asWritten(type.key), value: asWritten(type.value) };
  return type.kind === "list" ? { kind: "list", item: asWritten(type.item) } : type;
}

/** Parts that stay in the output decide the schema. Without any, it is the widest of the tasks' own. */
export const unifier: Unifier<{ readonly columns: Columns }, StagedParquet> = {
  *describe(files, { partitionBy }) {
    const { readSchema } = yield* wait(import("./footer.ts"));
    const types = (yield* together(files.map(readSchema))).map(({ type }) => type);
    const { fields } = types.reduce((newer, older) => widen(newer, older, (first) => first)) as Struct;
    return { type: { kind: "struct", fields: fields.filter(([name]) => !partitionBy.includes(name)) }, ends: [] };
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
  *readStaged(file, { type, ends }) {
    const { readStaged } = yield* wait(import("./reader.ts"));
    const table = asWritten(type) as Struct;
    for (const [index, end] of ends.entries())
      yield* readStaged(file, [ends[index - 1] ?? 0, end], table, (records) => [rows(records)]);
  },
};
