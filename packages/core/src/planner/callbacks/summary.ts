import { type Inspected, inspect } from "@hibana/closure";
import { BoundedMap, cached, orElse } from "@hibana/runtime";
import { type Comparison, EACH, type FieldPath, type Filter, type Snapshot } from "@hibana/task";
import { inAnyOrder, isIndex, isWhole, itemUse, merge, type Use, useAt } from "../use.ts";
import { ALWAYS } from "./conditions.ts";
import { NotUnderstood } from "./findings.ts";
import { Interpreter } from "./interpreter.ts";
import { constant, type Term, trace, UNKNOWN } from "./terms.ts";

/** What a callback does with some arguments. */
export interface Summary {
  readonly result: Term;
  /** Whether running it again, or not at all, could be noticed only by its result or its throwing. */
  readonly isPure: boolean;
  readonly mutates: boolean;
  /** The rows for which it might throw. */
  readonly hazards: Filter;
  readonly comparisons: readonly Comparison[];
  /** What it needs of its input, given what is used of its result, and of the input after the call. */
  needs(result: Use | undefined, later?: Use): Use;
}

/** A function among a snapshot's values. */
export interface Callback {
  readonly snapshot: Snapshot;
  /** The field of the snapshot that holds it, unless the snapshot is the function itself. */
  readonly name?: string | undefined;
  /** The line of the operator that it was given to. */
  readonly callSite: string;
  /** See `Findings.readsText`. */
  readonly readsText?: boolean;
}

const copies = new WeakMap<Snapshot, Inspected | undefined>();

/** Nothing if it cannot be opened here. */
export const inspected = (snapshot: Snapshot): Inspected | undefined =>
  cached(copies, snapshot, () => orElse(() => inspect(snapshot)));

function opaque(why: string): Summary {
  const worst = { result: UNKNOWN, isPure: false, mutates: true, hazards: ALWAYS };
  return { ...worst, comparisons: [], needs: () => why };
}

/** Whether an object that holds the field has gone where it is not followed. */
function isExposed(use: Use | undefined, [name, ...rest]: FieldPath): boolean {
  if (use === undefined || name === undefined) return false;
  if (isWhole(use)) return true;
  return isExposed(name === EACH ? itemUse(use) : isIndex(name) ? itemUse(use, Number(name)) : use.get(name), rest);
}

/** A field that is compared with two types, whose type is asked for, or that may be assigned, is expected to vary. */
function certainOf({ comparisons: all, typeChecked, mutates, assignsInput, reads }: Interpreter): Comparison[] {
  const comparisons = all.filter(({ path }) => !mutates || !(assignsInput || isExposed(reads, path)));
  const key = (path: FieldPath): string => JSON.stringify(path);
  const checked = new Set(typeChecked.map(key));
  return [...Map.groupBy(comparisons, ({ path }) => key(path))].flatMap(([path, [first, ...others]]) =>
    checked.has(path) || others.some(({ constant }) => typeof constant !== typeof first.constant) ? [] : [first],
  );
}

const MAX_REMEMBERED_BYTES = 4096;
const summaries = new BoundedMap<string, Summary>(256);

/** Follows a callback with these terms for its arguments. A program that makes one job many times follows it once. */
export function follow(callback: Callback, args: readonly Term[]): Summary {
  const { snapshot, ...place } = callback;
  if (snapshot.bytes.length > MAX_REMEMBERED_BYTES || snapshot.handles?.length || snapshot.classes?.length)
    return summarise(callback, args);
  const key = JSON.stringify([place, args]) + Buffer.from(snapshot.bytes).toString("latin1");
  return cached(summaries, key, () => summarise(callback, args));
}

function summarise({ snapshot, name, callSite, readsText = false }: Callback, args: readonly Term[]): Summary {
  const copy = inspected(snapshot);
  if (!copy) return opaque(`${callSite}: the function cannot be opened on the driver`);
  const fn = name === undefined ? copy.value : (copy.value as Record<string, unknown>)[name];
  const pass = (isWary: boolean): [Interpreter, Term] => {
    const run = new Interpreter(copy, isWary, callSite);
    run.readsText = readsText;
    const result = run.call(constant(fn), args);
    run.releaseFunctions(result);
    return run.mutates && !isWary ? pass(true) : [run, result];
  };
  try {
    const [run, result] = pass(false);
    const { reads, reordered, isPure, mutates, hazards } = run;
    const needs = (use: Use | undefined, later?: Use): Use => {
      let total = merge(later, reads);
      trace(result, use, (leaf, inner) => {
        if (leaf.is === "input") total = merge(total, useAt(leaf.path, inner));
      });
      return reordered.reduce(inAnyOrder, total);
    };
    return { result, isPure, mutates, hazards, comparisons: certainOf(run), needs };
  } catch (error) {
    if (error instanceof NotUnderstood) return opaque(error.message);
    if (error instanceof RangeError) return opaque(`${callSite}: the function is too deep to follow`);
    throw error;
  }
}
