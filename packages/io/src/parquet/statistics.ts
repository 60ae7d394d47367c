import { compareValues, HEAP, toValues } from "@hibana/records";
import { cached } from "@hibana/runtime";
import type { ColumnFacts, Constant, FieldPath } from "@hibana/task";
import { MILLIS_PER_DAY } from "./exact.ts";
import { converterOf, type Reading, typeRead } from "./from-stored.ts";
import { FIRST_GREGORIAN_DAY } from "./julian.ts";
import { storedArrays } from "./pages.ts";
import { type Field, type Leaf, leavesOf } from "./schema.ts";
import { type ColumnMetaData, type FileMetaData, type Statistics, textOf } from "./thrift.ts";
import { familyOf, isVoid, type Type, valueTypeOf } from "./types.ts";

/** Gives a leaf's chunk in one row group. */
export type ChunkOf = (leaf: Leaf) => ColumnMetaData | undefined;

const ORDERED = ["boolean", "integer", "float", "decimal", "date", "timestamp", "time", "text"];

export function isAllNull(chunk: ColumnMetaData | undefined): boolean {
  return chunk !== undefined && (chunk.field_12?.field_3 ?? 0n) === chunk.field_5;
}

/** Which pair of a chunk's bounds is in the order of its values, if any. */
function boundsReader({ type, stored }: Leaf, metadata: FileMetaData): (statistics: Statistics) => unknown[] {
  const { physical, index } = stored;
  const isBytes = physical.endsWith("BYTE_ARRAY");
  const writer = metadata.field_6 ? textOf(metadata.field_6) : "";
  const order = metadata.field_7?.[index];
  // Writers once compared everything as signed, and those without an order in the footer may still.
  const isSigned = !isBytes && !type.kind.startsWith("uint");
  const isStated = order ? !!(order.field_1 ?? order.field_2) : isSigned;
  // Before Arrow 4 the bytes of decimals were compared wrongly, and before parquet-mr 1.10 a NaN hid other values.
  const isKnownWrong =
    (isBytes && type.kind === "decimal" && /^parquet-cpp(-arrow)? version [0-3]\./.test(writer)) ||
    (familyOf(type) === "float" && /^parquet-mr( version 1\.\d\.|$| \()/.test(writer));
  if (isKnownWrong || physical === "INT96" || !ORDERED.includes(familyOf(type))) return () => [];
  return ({ field_1: oldMax, field_2: oldMin, field_5: max, field_6: min }) =>
    isStated && (min || max) ? [min, max] : isSigned ? [oldMin, oldMax] : [];
}

function leafFacts(leaf: Leaf, wanted: Type, reading: Reading): (statistics: Statistics) => Partial<ColumnFacts> {
  const read = typeRead(wanted, reading);
  // Decimals and timestamps as text are in another order.
  if (read === "string" && valueTypeOf(leaf.type) !== "string") return () => ({});
  const boundsOf = boundsReader(leaf, reading.metadata);
  const convert = converterOf(leaf, wanted, { ...reading, timestamps: "date" }, leaf.name);
  const { width } = leaf.stored;
  function boundOf(bytes: unknown): Constant {
    if (!(bytes instanceof Uint8Array) || (width > 0 && bytes.length !== width)) return undefined;
    try {
      return toValues(convert(storedArrays([bytes]), 0, 1, HEAP))[0] as Constant;
    } catch {
      // It was cut within a character, or has too many digits.
      return undefined;
    }
  }
  const factsOf = (statistics: Statistics): Partial<ColumnFacts> => {
    const mayBeNaN = familyOf(leaf.type) === "float" && statistics.field_9 !== 0n;
    const [min, max] = boundsOf(statistics).map(boundOf);
    const isReversed = min !== undefined && max !== undefined && min !== max && compareValues(min, max) > 0;
    // Changing calendars can swap two times.
    const isAncient = min instanceof Date && min.getTime() < FIRST_GREGORIAN_DAY * MILLIS_PER_DAY;
    if (isReversed || isAncient || Number.isNaN(min) || Number.isNaN(max)) return { mayBeNaN };
    const isFiner = max instanceof Date && leaf.type.kind !== "date";
    return { mayBeNaN, min, max: isFiner ? new Date(max.getTime() + 1) : max };
  };
  // A range asks twice.
  const known = new Map<Statistics, Partial<ColumnFacts>>();
  return (statistics) => cached(known, statistics, factsOf);
}

/** What a row group's statistics say of the values at a path of the table. */
export function factsAt(
  root: Field,
  table: Type,
  path: FieldPath,
  reading: Reading,
): (chunkOf: ChunkOf) => ColumnFacts | undefined {
  let [field, wanted]: [Field | undefined, Type | undefined] = [root, table];
  const parents: Field[] = [];
  for (const name of path) {
    if (field?.type.kind !== "struct" || wanted?.kind !== "struct") return () => undefined;
    parents.push(field);
    field = field.children.find((child) => child.name === name);
    wanted = wanted.fields.find(([own]) => own === name)?.[1];
  }
  const type = wanted && typeRead(wanted, reading);
  if (!wanted || !type) return () => undefined;
  /** A leaf without nulls has none above it either. */
  const nullTest = (group: Field, isOptional: boolean): ((chunkOf: ChunkOf) => boolean) => {
    const leaves = isOptional ? leavesOf(group).filter(({ levels }) => levels.repetition === 0) : undefined;
    return (chunkOf) => leaves?.every((leaf) => chunkOf(leaf)?.field_12?.field_3 !== 0n) ?? false;
  };
  const parent = parents[parents.length - 1] ?? root;
  const mayLackParent = nullTest(parent, parent.levels.definition > 0);
  if (!field || isVoid(field.type))
    return (chunkOf) => ({ values: mayLackParent(chunkOf) ? [null, undefined] : [null] });
  const own = field;
  const mayBeNull = nullTest(own, own.isOptional);
  const boundsOf = own.stored && leafFacts(own as Leaf, wanted, reading);
  return (chunkOf) => {
    // Below a null, the path gives `undefined`, which facts of one type cannot say.
    if (mayLackParent(chunkOf)) return undefined;
    const chunk = own.stored && chunkOf(own as Leaf);
    if (own.isOptional && isAllNull(chunk)) return { values: [null] };
    return { type, mayBeNull: mayBeNull(chunkOf), ...(chunk?.field_12 && boundsOf?.(chunk.field_12)) };
  };
}
