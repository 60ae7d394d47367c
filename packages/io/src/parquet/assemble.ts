import {
  Arena,
  CodedColumn,
  Column,
  fromValues,
  Kind,
  type Memory,
  sequence,
  toValues,
  tupleColumn,
} from "@hibana/records";
import { type Demand, demandOf, EACH } from "@hibana/task";
import { converterOf, type Reading } from "./from-stored.ts";
import { LeafReader } from "./leaf.ts";
import { type Field, type Leaf, leavesOf } from "./schema.ts";
import { isVoid, pathTo, type Struct, type Type } from "./types.ts";
import { variantReader } from "./variant.ts";

/** Gives a field's column for the current batch, with a row for each place where its parent is present. */
export type Assemble = (length: number) => Column;

const NO_DATA = new Uint8Array(0);

const nulls: Assemble = (length) => new Column(Kind.null, length, NO_DATA);

/** A column stays nullable once it has had a null, so that loops are not compiled for each mix of columns. */
const hadNulls = new WeakSet<Type>();

function withNulls(present: Assemble, leaf: LeafReader, field: Field, wanted: Type, memory: Memory): Assemble {
  const { definition, repetition } = field.levels;
  const coded = (values: Column, codes: Int32Array): Column =>
    values instanceof CodedColumn
      ? new CodedColumn(values.dictionary, codes, true)
      : new CodedColumn(values, codes, true, false);
  return (length) => {
    const { definitions, repetitions, places } = leaf;
    if (places && field === leaf.leaf) {
      if (places.length !== length) throw new Error("the levels of two columns disagree");
      const values = leaf.values(memory);
      if (values.length < length) hadNulls.add(wanted);
      return hadNulls.has(wanted) ? coded(values, places) : values;
    }
    if (!definitions && !hadNulls.has(wanted)) return present(length);
    const codes = memory.array(Int32Array, length);
    if (!definitions) sequence(0, length, codes);
    const count = definitions ? numberPresent(definitions, repetitions, definition, repetition, codes) : length;
    if (count < length) hadNulls.add(wanted);
    const values = present(count);
    if (!hadNulls.has(wanted)) return values;
    if (values instanceof CodedColumn && count > 0) lookUp(codes, values.codes);
    return coded(values, codes);
  };
}

// Nulls come at random, so these loops have no branch on them. `NULL_CODE` has every bit set.

function lookUp(codes: Int32Array, inner: Int32Array): void {
  for (let row = 0; row < codes.length; row++) {
    const missing = codes[row] >> 31;
    codes[row] = inner[codes[row] & ~missing] | missing;
  }
}

/** Numbers the rows that are present, and gives their count. */
function numberPresent(
  definitions: Int32Array,
  repetitions: Int32Array | undefined,
  definition: number,
  repetition: number,
  codes: Int32Array,
): number {
  let count = 0;
  let row = 0;
  let i = 0;
  for (; i < definitions.length && row < codes.length; i++) {
    if (repetitions !== undefined && repetitions[i] > repetition) continue;
    const depth = definitions[i] - definition;
    codes[row] = count | (depth >> 31);
    count += 1 + (depth >> 31);
    row += 1 + ((depth + 1) >> 31);
  }
  for (; i < definitions.length; i++)
    if (definitions[i] >= definition - 1 && (repetitions?.[i] ?? 0) <= repetition) row++;
  if (row !== codes.length) throw new Error("the levels of two columns disagree");
  return count;
}

function ragged(kind: Kind, items: Assemble, leaf: LeafReader, { levels }: Field): Assemble {
  const { definition, repetition } = levels;
  return (length) => {
    const { definitions, repetitions = NO_DATA } = leaf;
    const offsets = new Int32Array(length + 1);
    let row = 0;
    let count = 0;
    for (let i = 0; i < repetitions.length; i++) {
      const depth = definitions ? definitions[i] - definition : 1;
      if (depth < 0 || repetitions[i] > repetition + 1) continue;
      if (repetitions[i] <= repetition) offsets[row++] = count;
      if (depth > 0) count++;
    }
    if (row !== length) throw new Error("the levels of two columns disagree");
    offsets[length] = count;
    return new Column(kind, length, offsets, [items(count)]);
  };
}

function itemDemand(demand: Demand): Demand {
  const isOfItems = demand !== true && Object.keys(demand).every((key) => key === EACH || key === "length");
  return (isOfItems && demandOf(demand, EACH)) || true;
}

/** Turns the levels and values of a file's leaves into columns of the table's types. It opens only what is demanded. */
export class Assembler {
  readonly leaves: LeafReader[] = [];
  /** Holds the current batch. */
  readonly memory = new Arena();
  readonly #reading: Reading;

  constructor(reading: Reading) {
    this.#reading = reading;
  }

  struct({ children }: Field, { fields }: Struct, demand: Demand, path: string): Assemble {
    const stored = new Map(children.map((child) => [child.name, child]));
    const used = fields.filter(([name]) => demandOf(demand, name));
    const parts = used.map(([name, type]) =>
      this.#field(stored.get(name), type, demandOf(demand, name) as Demand, pathTo(path, name)),
    );
    const names = JSON.stringify(used.map(([name]) => name));
    return (length) => {
      const columns = parts.map((part) => part(length));
      return new Column(Kind.object, length, NO_DATA, columns, "", names);
    };
  }

  #field(field: Field | undefined, wanted: Type, demand: Demand, path: string): Assemble {
    if (!field || isVoid(field.type)) return nulls;
    const first = this.leaves.length;
    // Any leaf below a field has its levels.
    const anyLeaf = (): LeafReader => this.leaves[first] ?? this.#open(leavesOf(field)[0], field.type, path);
    const present = this.#present(field, wanted, demand, path, anyLeaf);
    return field.isOptional ? withNulls(present, anyLeaf(), field, wanted, this.memory) : present;
  }

  #present(field: Field, wanted: Type, demand: Demand, path: string, anyLeaf: () => LeafReader): Assemble {
    if (field.stored) {
      const leaf = this.#open(field as Leaf, wanted, path);
      return (length) => {
        const values = leaf.values(this.memory);
        if (values.length !== length) throw new Error("the levels of two columns disagree");
        return values;
      };
    }
    const [first, second] = field.children;
    const type = wanted.kind === field.type.kind ? wanted : field.type;
    if (type.kind === "struct") return this.struct(field, type, demand, path);
    if (type.kind === "list")
      return ragged(Kind.list, this.#field(first, type.item, itemDemand(demand), `${path}[]`), anyLeaf(), field);
    if (type.kind === "map") {
      const parts = [
        this.#field(first, type.key, true, `${path}[key]`),
        this.#field(second, type.value, true, `${path}[]`),
      ];
      const entries: Assemble = (length) => tupleColumn(length, [parts[0](length), parts[1](length)]);
      return ragged(Kind.map, entries, anyLeaf(), field);
    }
    const fields = field.children.map(({ name, type }) => [name, type] as const);
    const parts = this.struct(field, { kind: "struct", fields }, true, path);
    const read = variantReader(field, this.#reading, path);
    return (length) => fromValues(toValues(parts(length)).map(read));
  }

  #open(leaf: Leaf, wanted: Type, path: string): LeafReader {
    const reader = new LeafReader(leaf, converterOf(leaf, wanted, this.#reading, path));
    this.leaves.push(reader);
    return reader;
  }
}
