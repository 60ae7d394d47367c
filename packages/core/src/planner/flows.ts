import { isDeepStrictEqual } from "node:util";
import { cached } from "@hibana/runtime";
import {
  type Combiner,
  type Comparison,
  type Compute,
  EACH,
  type Filter,
  type Shape,
  type StepCall,
} from "@hibana/task";
import type { Origin } from "../driver/origin.ts";
import { ALWAYS, NEVER, or } from "./callbacks/conditions.ts";
import { termAt, whenAny, whenNoArray, whenNoPair } from "./callbacks/paths.ts";
import { follow, inspected, type Summary } from "./callbacks/summary.ts";
import {
  anyOf,
  input,
  list,
  optionsOf,
  type Term,
  trace,
  tuple,
  UNDEFINED,
  UNKNOWN,
  whenTruthy,
} from "./callbacks/terms.ts";
import { covers, itemUse, merge, PRESENCE, pairUse, partOf, type Use, useAt } from "./use.ts";

/** What an operator or a sink makes of a record of each input. Paths start with the input's index. */
export interface Flow {
  /** Its record. */
  readonly result: Term;
  readonly isPure: boolean;
  readonly comparisons: readonly Comparison[];
  /** Set if a row that neither throws nor gives a wanted record could as well be missing. */
  readonly rows?: { readonly hazards: Filter; readonly passes: Filter };
  /** For a step. */
  readonly callback?: Summary;
  /** For a combine: its function on the two parts of a pair, if it is pure and only ever returns one of them. */
  readonly picks?: Summary | undefined;
  /** For a combine: the shape of the literal that all its functions return, if they are pure. */
  readonly totals?: Shape | undefined;
  /** What it needs of its inputs, given what is used of its records. */
  needs(use: Use): Use;
}

const RECORD = input("0");
const [KEY, VALUE] = [input("0", "0"), input("0", "1")];
const ANY_ROW = { hazards: NEVER, passes: ALWAYS };

function usesIn(term: Term, use: Use, reads: Use): Use {
  let total = reads;
  trace(term, use, (leaf, inner) => {
    if (leaf.is === "input") total = merge(total, useAt(leaf.path, inner));
  });
  return total;
}

/** An operator that calls no function. */
function moving(result: Term, reads: Use = PRESENCE): Flow {
  return { result, isPure: true, comparisons: [], needs: (use) => usesIn(result, use, reads) };
}

/** An operator around a callback. `wrap` makes its record of the callback's result, which `checks` is a use of. */
function calling(callback: Summary, wrap: (result: Term) => Term, checks: Use, reads: Use = PRESENCE): Flow {
  const made = wrap(input("result"));
  const needs = (use: Use): Use => {
    const { result, ...inputs } = Object.fromEntries(usesIn(made, use, reads) as Map<string, Use>);
    return callback.needs(merge(result, checks), new Map(Object.entries(inputs)));
  };
  const { isPure, mutates, comparisons } = callback;
  return { result: mutates ? UNKNOWN : wrap(callback.result), isPure, comparisons, callback, needs };
}

const ITERABLE = useAt([EACH], PRESENCE);
const itemOf = (term: Term): Term => termAt(term, [EACH]);
const PAIRED = useAt(["0"], pairUse(undefined, undefined));

function stepFlow({ kind, args }: StepCall, { callSite }: Origin, readsText = false): Flow {
  const isPaired = /^(keys|values|mapValues|flatMapValues)$/.test(kind);
  const misfits = isPaired ? whenNoPair(RECORD) : NEVER;
  if (!args) {
    const result = kind === "asKey" ? tuple(RECORD, UNDEFINED) : kind === "keys" ? KEY : VALUE;
    return { ...moving(result, isPaired ? PAIRED : PRESENCE), rows: { hazards: misfits, passes: ALWAYS } };
  }
  const callback = follow({ snapshot: args, callSite, readsText }, [isPaired ? VALUE : RECORD]);
  const isFlat = kind.startsWith("flat");
  const wrap = (result: Term): Term => {
    const made = isFlat ? itemOf(result) : result;
    return kind === "filter" ? RECORD : kind === "keyBy" ? tuple(made, RECORD) : isPaired ? tuple(KEY, made) : made;
  };
  const flow = calling(callback, wrap, isFlat ? ITERABLE : PRESENCE, isPaired ? PAIRED : PRESENCE);
  if (!callback.isPure || callback.mutates) return flow;
  const hazards = or(callback.hazards, misfits, isFlat ? whenNoArray(callback.result) : NEVER);
  const passes = kind === "filter" ? whenTruthy(callback.result) : isFlat ? whenAny(itemOf(callback.result)) : ALWAYS;
  return { ...flow, rows: { hazards, passes } };
}

function isPicker(callback: Summary | undefined): boolean {
  if (!callback?.isPure || callback.mutates) return false;
  return optionsOf(callback.result).every(({ value }) => value.is === "input" && value.path.length === 1);
}

/** The literal arrays and objects that a term always is. */
function shapeOf(term: Term): Shape {
  if (term.is === "tuple" && term.items.length > 0) return { items: term.items.map(shapeOf) };
  if (term.is !== "object" || term.entries.length === 0 || !term.entries.every((entry) => "name" in entry))
    return "computed";
  const fields = Object.fromEntries(term.entries.map(({ name, value }) => [name, shapeOf(value)]));
  return { names: Object.keys(fields), items: Object.values(fields) };
}

const MAX_TURNS = 6;

function combineFlow({ options, args }: Compute & { kind: "combine" }, origin: Origin, key: Use): Flow {
  const given = (args && (inspected(args)?.value as Combiner | undefined)) ?? {};
  const [create, add, join] = (["create", "add", "merge"] as const).map((name) =>
    args && (name !== "create" || given.create)
      ? follow({ snapshot: args, name, callSite: origin.callSite }, [input("0"), input("1")])
      : undefined,
  );
  const argument = (callback: Summary | undefined, index: string, use: Use): Use | undefined =>
    callback && partOf(callback.needs(use), index);
  const needs = (use: Use): Use => {
    // A running result is an argument of the next call, so its use grows until it holds all that the calls need.
    let running = itemUse(use, 1) ?? PRESENCE;
    for (let turn = 1; ; turn++) {
      const next = [argument(add, "0", running), argument(join, "0", running), argument(join, "1", running)];
      if (next.every((part) => part === undefined || covers(running, part))) break;
      running =
        turn < MAX_TURNS
          ? next.reduce<Use>((all, part) => merge(part, all), running)
          : `${origin.callSite}: the running result keeps growing`;
    }
    const first = create ? argument(create, "0", running) : given.zero || options.builtIn ? undefined : running;
    return useAt(["0"], pairUse(key, options.phase === "reduce" ? running : merge(first, argument(add, "1", running))));
  };
  const isPure = [create, add, join].every((callback) => callback?.isPure !== false);
  const name = options.phase === "reduce" ? "merge" : "add";
  const picks =
    args && !given.create && !given.zero && [add, join].every(isPicker)
      ? follow({ snapshot: args, name, callSite: origin.callSite }, [KEY, VALUE])
      : undefined;
  const [shape, ...others] = [add, join, ...(create ? [create] : [])].map((callback) =>
    callback?.isPure && !callback.mutates ? shapeOf(callback.result) : "computed",
  );
  const totals = shape !== "computed" && others.every((other) => isDeepStrictEqual(other, shape)) ? shape : undefined;
  return { result: tuple(KEY, UNKNOWN), isPure, comparisons: [], picks, totals, needs };
}

function describe(call: Compute, inputs: number, origin: Origin): Flow {
  if (!call.code) return stepFlow(call, origin);
  const { callSite, operation } = origin;
  const each = <Part>(part: (index: string) => Part): Part[] =>
    Array.from({ length: inputs }, (_, index) => part(String(index)));
  const ofAll = (use: Use): Use => new Map(each((index) => [index, use] as const));
  const key = `${callSite}: ${operation} compares whole keys`;
  const keyed = ofAll(pairUse(key, undefined));
  const whole = `${callSite}: ${operation} needs whole records`;
  const followed = (args: readonly Term[], name?: string): Summary =>
    follow({ snapshot: call.args as never, callSite, name }, args);
  switch (call.kind) {
    case "passThrough":
    case "coalesce":
    case "union":
    case "interleave":
      return { ...moving(RECORD), rows: ANY_ROW, needs: ofAll };
    case "sample":
      return moving(RECORD, call.args ? keyed : PRESENCE);
    case "route":
      return moving(tuple(UNKNOWN, RECORD), "numMaps" in call.options ? PRESENCE : keyed);
    case "unroute":
      return moving(VALUE, PAIRED);
    case "settleKeys":
    case "sort":
      return moving(RECORD, keyed);
    case "batched":
    case "glom":
      return moving(list(RECORD));
    case "zip":
      return moving(tuple(RECORD, input("1")));
    case "zipWithNumbers":
      return moving(tuple(RECORD, UNKNOWN));
    case "combine":
      return combineFlow(call, origin, key);
    case "topByKey": {
      if (!call.args) return moving(UNKNOWN, ofAll(whole));
      // Across the shuffle, each value goes with its sort key.
      const { phase } = call.options;
      const [kept, rank] = ["0", "1"].map((part) => ["0", "1", EACH, part]);
      if (phase === "reduce") return moving(tuple(KEY, list(input(...kept))), merge(keyed, useAt(rank, key)));
      const wrap = (result: Term): Term => tuple(KEY, list(phase === "map" ? tuple(VALUE, result) : VALUE));
      return calling(followed([VALUE]), wrap, key, keyed);
    }
    case "group": {
      const groups = each((index) => list(input(index, "1")));
      return moving(tuple(KEY, inputs === 1 ? groups[0] : tuple(...groups)), keyed);
    }
    case "join":
      return moving(tuple(KEY, call.options.kind === "subtract" ? VALUE : tuple(VALUE, input("1", "1"))), keyed);
    case "broadcastJoin":
      return moving(tuple(KEY, tuple(VALUE, UNKNOWN)), keyed);
    case "mapPartitions": {
      const partitions = each((index) => anyOf(list(input(index)), UNKNOWN));
      return calling(followed(call.options.withIndex ? [UNKNOWN, ...partitions] : partitions), itemOf, ITERABLE);
    }
    case "fold":
    case "foldPartition": {
      const hasZero = call.args && (inspected(call.args)?.value as { zero?: unknown[] } | undefined)?.zero?.length;
      return calling(followed([UNKNOWN, RECORD], "step"), () => UNKNOWN, whole, hasZero ? PRESENCE : ofAll(whole));
    }
    case "foreach":
      return calling(followed([RECORD]), () => UNKNOWN, PRESENCE);
    case "runFunction":
      return calling(followed([anyOf(list(RECORD), UNKNOWN)]), () => UNKNOWN, whole);
    case "count":
      return moving(UNKNOWN);
    case "sampleKeys":
      return moving(UNKNOWN, keyed);
    case "shuffleWrite":
      return { ...moving(RECORD, "numMaps" in call.options ? PRESENCE : keyed), isPure: !call.args };
    default:
      return { ...moving(UNKNOWN, ofAll(whole)), isPure: isRepeatable(call) };
  }
}

/** A source must give the same records each time. One that asks what is needed expects to be read again. */
function isRepeatable(call: Compute): boolean {
  if (call.kind === "custom") return call.options.needs !== undefined && !call.args?.handles?.length;
  if (call.kind === "scan" && call.args) {
    const args = inspected(call.args)?.value as { schema?: unknown; onBadRecord?: unknown } | undefined;
    return args !== undefined && !args.schema && typeof args.onBadRecord !== "function";
  }
  return call.traits.effects === "none";
}

const flows = new WeakMap<Compute, Flow>();

export function flowOf(call: Compute, inputs: number, origin: Origin): Flow {
  return cached(flows, call, () => describe(call, inputs, origin));
}

const textFlows = new WeakMap<Compute, Flow>();

/** The flow of a step whose records come from lines of text. */
export function textFlowOf(call: StepCall, origin: Origin): Flow {
  return cached(textFlows, call, () => stepFlow(call, origin, true));
}
