import { CodedColumn, Column, Kind, type Lane, type Memory, memoized, valuesOf } from "@hibana/records";
import { BoundedMap, cached } from "@hibana/runtime";
import {
  couldPass,
  type Derivation,
  type FieldPath,
  type Filter,
  type Formula,
  isDerived,
  type TextLayout,
  type TextStep,
} from "@hibana/task";
import { signatureOf } from "@hibana/task/columns/fields";
import { Kernel, type Selection, selectAll } from "@hibana/task/columns/kernel";
import { charactersAt, inCase, split, splitAtAny, tested, trimmed, unitCounts } from "./strings.ts";
import { CONVERSIONS, Converted, Texts } from "./texts.ts";
import { Lists, Structs, unsupported, Values, type Vector } from "./vectors.ts";

const KEPT_KERNELS = 8;

const derivationOf = memoized((name) => JSON.parse(name) as Derivation);
const namesOf = memoized((fields) => JSON.parse(fields) as string[]);

const isIndex = (name: string): boolean => /^(0|[1-9]\d{0,8})$/.test(name);

function pathsIn(layout: TextLayout): FieldPath[] {
  return "from" in layout ? [layout.from] : "items" in layout ? layout.items.flatMap(pathsIn) : [];
}

/** Runs one step on vectors. Each method throws if it cannot be sure to give what the user's function would. */
export class StepOnText {
  readonly #step: TextStep;
  readonly #memory: Memory;
  readonly #kernels = new WeakMap<Formula, BoundedMap<string, Kernel>>();
  readonly #parse: (texts: Texts, path: string) => Lane;

  constructor(step: TextStep, memory: Memory, parse: (texts: Texts, path: string) => Lane) {
    this.#step = step;
    this.#memory = memory;
    this.#parse = parse;
  }

  run(records: Vector): Vector {
    const { kind, layout, hazards } = this.#step;
    if (this.#couldHold(hazards, records)) unsupported();
    if (kind === "filter") {
      const kept = this.#passing(layout, records);
      return kept.length < records.length ? records.take(kept) : records;
    }
    const made = this.#made(layout, records);
    return kind === "map" ? made : made instanceof Lists ? made.packed()[1] : unsupported();
  }

  #couldHold(filter: Filter, records: Vector): boolean {
    if (!("of" in filter))
      return this.#at(records, filter.path)
        .facts()
        .some((facts) => couldPass(filter, () => facts));
    const could = (part: Filter): boolean => this.#couldHold(part, records);
    return filter.is === "and" ? filter.of.every(could) : filter.of.some(could);
  }

  #made(layout: TextLayout, records: Vector): Vector {
    // Two parts of a record that are one object, or share one, would no longer be.
    const sources = pathsIn(layout)
      .filter((path) => !this.#at(records, path).isPrimitive)
      .map((path) => (path.some(isDerived) ? path.slice(0, path.findIndex(isDerived) + 1) : path));
    const holds = (outer: FieldPath, inner: FieldPath): boolean =>
      outer.every((name, depth) => name === inner[depth] || (isDerived(name) && depth < inner.length));
    if (sources.some((outer, i) => sources.some((inner, j) => i !== j && holds(outer, inner)))) unsupported();
    const build = (part: TextLayout): Vector => {
      if ("from" in part) return this.#at(records, part.from);
      if ("constant" in part) return Values.repeating(part.constant, records.length, this.#memory);
      if ("items" in part) return new Structs(records.length, part.items.map(build), part.names);
      const [kernel, selection] = this.#kernel(part, records);
      return new Values(kernel.values(selection), this.#memory);
    };
    return build(layout);
  }

  /** The rows for which a test is truthy. */
  #passing(test: TextLayout, records: Vector): Int32Array {
    const [kernel, selection] = this.#kernel("items" in test ? { constant: true } : test, records, true);
    return kernel.passing(selection);
  }

  /** The formula as a kernel, and its operands as that kernel's batch. */
  #kernel(formula: Formula, records: Vector, isTest = false): [Kernel, Selection] {
    const operands: Vector[] = [];
    const isText = (part: Formula): boolean => {
      const vector = "from" in part ? this.#at(records, part.from) : undefined;
      return vector instanceof Texts && !vector.gaps;
    };
    const onOperands = (part: Formula, isTested: boolean): Formula => {
      if ("constant" in part) return part;
      if ("of" in part) {
        const [text, other] = part.of;
        if (/^\$0 [=!]== \$1$/.test(part.formula) && "constant" in other && other.constant === "" && isText(text))
          return { ...part, of: [onOperands(text, true), { constant: 0 }] };
        const tests = /^(!!? ?\$0)$/.test(part.formula) || (isTested && /^\$0 (&&|\|\|) \$1$/.test(part.formula));
        return { ...part, of: part.of.map((operand) => onOperands(operand, tests)) };
      }
      // Whether a text is empty shows in its length, and it need not be made.
      const vector = this.#at(records, isTested && isText(part) ? [...part.from, "length"] : part.from);
      // An object's identity could show.
      if (!vector.isPrimitive) unsupported();
      if (!operands.includes(vector)) operands.push(vector);
      return { from: [String(operands.indexOf(vector))] };
    };
    const own = onOperands(formula, isTest);
    const root = new Structs(records.length, operands).lane();
    const key = JSON.stringify([signatureOf(root), own], (name, value) => (name === "constant" ? null : value));
    const known = cached(this.#kernels, formula, () => new BoundedMap<string, Kernel>(KEPT_KERNELS));
    const kernel = cached(known, key, () => new Kernel(root, own));
    return [kernel, selectAll(root, this.#memory)];
  }

  #at(records: Vector, path: FieldPath): Vector {
    return path.reduce(
      (holder, name, depth) =>
        cached(holder.parts, name, () =>
          isDerived(name)
            ? this.#derived(holder, derivationOf(name), path.slice(0, depth + 1))
            : this.#field(holder, name),
        ),
      records,
    );
  }

  #field(holder: Vector, name: string): Vector {
    const memory = this.#memory;
    const isArray = holder instanceof Lists || (holder instanceof Structs && !holder.names);
    // The planner asks whether a value is an array, or a pair, as whether it has a field of such a name.
    if (name.startsWith("[")) {
      const isPair = holder instanceof Structs && holder.items.length === 2;
      return isArray && (name === "[array]" || isPair) ? Values.repeating(true, 0, memory) : unsupported();
    }
    if (holder instanceof Structs)
      return holder.items[holder.names?.indexOf(name) ?? (isIndex(name) ? Number(name) : -1)] ?? unsupported();
    if (holder instanceof Values) return new Values(fieldOf(holder.lane(), name), memory);
    if (holder instanceof Lists && isIndex(name)) return itemsAt(holder, Number(name));
    if (!(holder instanceof Lists || (holder instanceof Texts && !holder.gaps))) unsupported();
    if (holder instanceof Texts && isIndex(name)) return charactersAt(holder, Number(name));
    return name === "length" ? lengthsOf(holder, memory) : unsupported();
  }

  #derived(holder: Vector, derivation: Derivation, path: FieldPath): Vector {
    const memory = this.#memory;
    const [call] = derivation;
    if (holder instanceof Lists) {
      if (call === "at") return itemsAt(holder, derivation[1]);
      if (call === "slice") return new Lists(holder.items, ...sliced(holder, derivation, memory), memory);
      const [offsets, items] = holder.packed();
      if (call === "items") return items;
      if (call === "map") return Lists.packing(offsets, this.#made(derivation[1], items), memory);
      if (call !== "filter") unsupported();
      const kept = this.#passing(derivation[1], items);
      return Lists.packing(offsetsAmong(kept, offsets, memory), items.take(kept), memory);
    }
    if (!(holder instanceof Texts)) {
      const isNumber = holder.facts().every((facts) => "type" in facts && facts.type === "number");
      return call === "Number" && isNumber ? holder : unsupported();
    }
    if (Object.hasOwn(CONVERSIONS, call)) return new Converted(holder, CONVERSIONS[call as "Number"]);
    if (holder.gaps) unsupported();
    switch (call) {
      case "JSON.parse":
        return new Values(this.#parse(holder, JSON.stringify(path)), memory);
      case "split":
        return split(holder, derivation[1]);
      case "splitAtAny":
        return splitAtAny(holder, derivation[1], derivation[2], derivation[3]);
      case "trim":
      case "trimStart":
      case "trimEnd":
        return trimmed(holder, call !== "trimEnd", call !== "trimStart");
      case "toLowerCase":
      case "toUpperCase":
        return inCase(holder, call);
      case "startsWith":
      case "endsWith":
      case "includes":
        return tested(holder, call, derivation[1]);
      case "slice":
      case "substring":
        return holder.block.isAscii ? new Texts(holder.block, ...sliced(holder, derivation, memory)) : unsupported();
      default:
        return unsupported();
    }
  }
}

function fieldOf(lane: Lane, name: string): Lane {
  const isStruct = lane instanceof Column && !(lane instanceof CodedColumn) && lane.kind === Kind.object;
  const child = isStruct ? lane.children[namesOf(lane.fields).indexOf(name)] : undefined;
  return child ?? valuesOf(lane).map((value) => (value as Record<string, unknown> | undefined)?.[name]);
}

function itemsAt(lists: Lists, index: number): Vector {
  const places = lists.placesOf(index);
  if (!places.includes(-1)) return lists.items.take(places);
  return lists.items instanceof Texts ? lists.items.takeWithGaps(places) : unsupported();
}

/** Their bounds tell whether a test such as `parts.length !== 3` could hold. */
function lengthsOf(holder: Texts | Lists, memory: Memory): Values {
  const { starts, ends, length } = holder;
  const isCounted = holder instanceof Texts && !holder.block.isAscii;
  const lengths = isCounted ? unitCounts(holder) : memory.array(Int32Array, length);
  let [min, max] = [2 ** 31 - 1, 0];
  for (let row = 0; row < length; row++) {
    if (!isCounted) lengths[row] = ends[row] - starts[row];
    min = Math.min(min, lengths[row]);
    max = Math.max(max, lengths[row]);
  }
  const facts = { type: "number", mayBeNull: false, mayBeNaN: false, min, max } as const;
  return new Values(new Column(Kind.number, length, lengths), memory, [facts]);
}

function sliced(
  holder: Texts | Lists,
  [call, first, last = 2 ** 30]: readonly [string, number, number?],
  memory: Memory,
): [starts: Int32Array, ends: Int32Array] {
  const { length } = holder;
  const inOrder = [Math.max(0, Math.min(first, last)), Math.max(0, first, last)];
  const [from, to] = call === "substring" ? inOrder : [first, last];
  const [starts, ends] = [memory.array(Int32Array, length), memory.array(Int32Array, length)];
  for (let row = 0; row < length; row++) {
    const start = holder.starts[row];
    const end = holder.ends[row];
    starts[row] = from < 0 ? Math.max(start, end + from) : Math.min(end, start + from);
    ends[row] = Math.max(starts[row], to < 0 ? end + to : Math.min(end, start + to));
  }
  return [starts, ends];
}

/** The offsets of arrays, once only some of their items are kept. */
function offsetsAmong(kept: Int32Array, offsets: Int32Array, memory: Memory): Int32Array {
  const among = memory.array(Int32Array, offsets.length);
  for (let row = 0, count = 0; row < offsets.length; row++) {
    while (count < kept.length && kept[count] < offsets[row]) count++;
    among[row] = count;
  }
  return among;
}
