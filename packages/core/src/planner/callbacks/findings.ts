import { types } from "node:util";
import type { Inspected } from "@hibana/closure";
import { cached } from "@hibana/runtime";
import { type Comparison, EACH, type FieldPath, type Filter } from "@hibana/task";
import { isIndex, isWhole, merge, PRESENCE, type Use, useAt } from "../use.ts";
import { ALWAYS, and, NEVER, or } from "./conditions.ts";
import { Scope, sourceOf } from "./scope.ts";
import {
  anyOf,
  type Closure,
  constant,
  fieldsNamed,
  input,
  isPrimitive,
  mapOptions,
  NULLISH,
  NUMBER,
  type Term,
  trace,
  UNDEFINED,
  UNKNOWN,
  when,
} from "./terms.ts";

/** Thrown at code that the analysis cannot follow. The callback then needs everything, and may do anything. */
export class NotUnderstood extends Error {}

const MAX_PATH = 24;
const MAX_CHECKED_VALUES = 200_000;
const PLAIN = new Set<unknown>([null, ...[Object, Array, Map, Set, Date, RegExp].map((type) => type.prototype)]);

/** The globals whose members never change. Which of their functions are pure is up to `builtins.ts`. */
export const NAMESPACES: Readonly<Record<string, unknown>> = {
  ...{ Math, Number, String, Boolean, BigInt, Object, Array, JSON, Date, Map, Set, RegExp, URL },
  ...{ Error, TypeError, RangeError, parseInt, parseFloat, isNaN, isFinite, encodeURIComponent, decodeURIComponent },
  ...{ undefined, NaN: Number.NaN, Infinity },
};
const namespaces = new Set(Object.values(NAMESPACES));

/** What following one callback has shown so far, and the ways in which values are read. */
export abstract class Findings {
  /** What it reads of its input, whatever is done with its result. */
  reads: Use = PRESENCE;
  /** Whether it always gives the same result for the same input, and does nothing else. */
  isPure = true;
  /** Whether it may change an object that it was given, or one that it made from it. */
  mutates = false;
  /** Whether it assigns to a field of its input. */
  assignsInput = false;
  /** The rows for which it might throw. */
  hazards: Filter = NEVER;
  /** The arrays of the input whose items it moves. */
  readonly reordered: FieldPath[] = [];
  readonly comparisons: Comparison[] = [];
  /** Fields whose type it asks for, and so may well compare with another. */
  readonly typeChecked: FieldPath[] = [];

  /** The rows that reach this point of the present function, and those that reach its call. */
  here: Filter = ALWAYS;
  outer: Filter = ALWAYS;
  /** Gives the line that is being followed. */
  abstract place(): string;
  /** Follows a function that anyone may call, with anything and at any time. */
  abstract escape(closure: Closure): void;

  readonly inspected: Inspected;
  readonly callSite: string;
  /** Set for a second pass over code that mutates: a literal may then hold more than it was made with. */
  readonly isWary: boolean;
  /** Set where the input comes from lines of text. All that is found then holds only for rows that meet no hazard. */
  readsText = false;
  private readonly closures = new Map<unknown, Closure | undefined>();
  private readonly checked = new Map<unknown, boolean>();

  constructor(inspected: Inspected, isWary: boolean, callSite: string) {
    this.callSite = callSite;
    this.inspected = inspected;
    this.isWary = isWary;
  }

  hazard(rows: Filter = ALWAYS): void {
    this.hazards = or(this.hazards, and(this.outer, this.here, rows));
  }

  /** Notes that something outside is used, which may do anything. */
  outside(): Term {
    this.isPure = false;
    this.hazard();
    return UNKNOWN;
  }

  need(term: Term, use: Use): void {
    trace(term, use, (leaf, inner) => {
      if (leaf.is === "input") this.reads = merge(this.reads, useAt(leaf.path, inner));
      else if (isWhole(inner)) this.release(leaf);
    });
  }

  touch(term: Term): void {
    this.need(term, PRESENCE);
  }

  /** From here on, nothing follows the parts of this value. */
  use(term: Term, why: string): void {
    if (term.is !== "computed") this.need(term, `${this.place()}: ${why}`);
  }

  /** A function that is stored where it cannot be followed may be called from anywhere. */
  release(leaf: Term): void {
    const closure = this.closureOf(leaf);
    if (closure) this.escape(closure);
    else if (leaf.is === "constant" && !cached(this.checked, leaf.value, () => this.isData(leaf.value))) this.outside();
  }

  closureOf(term: Term): Closure | undefined {
    if (term.is !== "constant") return term.is === "function" ? term : undefined;
    const shipped = this.inspected.functions.get(term.value as object);
    const source = shipped && sourceOf(shipped.code);
    if (!source) return undefined;
    return cached(this.closures, term.value, () => {
      const scope = new Scope(source);
      for (const [index, name] of source.captures.entries())
        scope.variables.set(name, { value: constant(shipped.values[index]), loops: 0 });
      return { is: "function", node: source.node, scope };
    });
  }

  /** Whether it is one of the built-in kinds of data, and this copy's own. */
  isPlain(value: unknown): boolean {
    if (typeof value !== "object" || value === null || this.inspected.foreign.has(value)) return isPrimitive(value);
    const keepsPosition = types.isRegExp(value) && (value.global || value.sticky);
    return !keepsPosition && (PLAIN.has(Object.getPrototypeOf(value)) || ArrayBuffer.isView(value));
  }

  /** Whether no use of it can run code of the user's, or change it unnoticed. */
  private isData(root: unknown): boolean {
    const values = new Set([root]);
    for (const value of values) {
      if (!this.isPlain(value) || values.size > MAX_CHECKED_VALUES) return false;
      if (isPrimitive(value) || ArrayBuffer.isView(value)) continue;
      const isCollection = Array.isArray(value) || value instanceof Map || value instanceof Set;
      const parts = isCollection
        ? [...(value instanceof Map ? value.keys() : []), ...value.values()]
        : Object.values(Object.getOwnPropertyDescriptors(value)).map((field) => field.get ?? field.value);
      for (const part of parts) if (!isPrimitive(part)) values.add(part);
    }
    return true;
  }

  /** `term[name]`, which throws for `null` and `undefined` unless it is optional. */
  member(term: Term, name: string, isOptional = false): Term {
    if (!isOptional) this.hazard(when(term, NULLISH));
    return mapOptions(term, (holder) => this.field(holder, name));
  }

  /** Any item of an array or other iterable. */
  item(term: Term): Term {
    return mapOptions(term, (holder) => {
      if (holder.is === "input") this.need(holder, useAt([EACH], PRESENCE));
      if (holder.is === "input") return input(...holder.path, EACH);
      if (holder.is === "tuple") return this.orChanged(anyOf(...holder.items));
      if (holder.is === "list") return this.orChanged(holder.item);
      this.use(holder, "it is iterated over");
      return UNKNOWN;
    });
  }

  private orChanged(term: Term): Term {
    return this.isWary || (term.is === "either" && term.options.length === 0) ? anyOf(term, UNKNOWN) : term;
  }

  private field(holder: Term, name: string): Term {
    if (holder.is === "constant") return this.capturedField(holder.value, name);
    if (holder.is === "computed") return name === "length" && holder.type === "string" ? NUMBER : UNKNOWN;
    const isOrdinary = !(name in Object.prototype) && !name.startsWith("[");
    if (isOrdinary && holder.is === "input" && holder.path.length < MAX_PATH) {
      this.touch(holder);
      return input(...holder.path, name);
    }
    if (isOrdinary && holder.is === "object") {
      const found = fieldsNamed(holder.entries, name, (spread) => this.spreadField(spread, name));
      return this.orChanged(found.length > 0 ? anyOf(...found) : UNDEFINED);
    }
    if (holder.is === "tuple" && isIndex(name)) return this.orChanged(holder.items[name as never] ?? UNDEFINED);
    if (holder.is === "list" && isIndex(name)) return anyOf(this.item(holder), UNDEFINED);
    if ((holder.is === "tuple" || holder.is === "list") && name === "length") return NUMBER;
    this.use(holder, `its "${name}" is read`);
    return UNKNOWN;
  }

  /** A spread copies only own fields, so what `spread[name]` gives may not be in the copy. */
  private spreadField(spread: Term, name: string): Term {
    const field = this.member(spread, name, true);
    const isExact = spread.is === "object" || (spread.is === "input" && name !== "length" && name !== "size");
    return isExact ? field : anyOf(field, UNDEFINED);
  }

  private capturedField(holder: unknown, name: string): Term {
    if (holder === null || holder === undefined) return UNDEFINED;
    if (name === "value" && this.inspected.broadcasts.has(holder as object)) {
      this.hazard();
      return UNKNOWN;
    }
    if (this.inspected.foreign.has(holder) && !namespaces.has(holder)) return this.outside();
    if (this.isPlain(holder) && (holder instanceof Map || holder instanceof Set) && name === "size") return NUMBER;
    if (typeof holder === "function" && !namespaces.has(holder) && !this.inspected.functions.has(holder))
      return this.outside();
    for (let owner = Object(holder); owner; owner = Object.getPrototypeOf(owner)) {
      const field = Object.getOwnPropertyDescriptor(owner, name);
      if (field) return "value" in field ? constant(field.value) : this.outside();
    }
    return UNDEFINED;
  }
}
