import { childrenOf, type Node } from "@hibana/closure/transform/syntax";
import type { FieldPath, Snapshot } from "@hibana/task";
import { sourceOf } from "../planner/callbacks/scope.ts";
import { inspected } from "../planner/callbacks/summary.ts";

// Proves that a fold gives the same result whatever the order of its records, from the form of its functions.

/** One part of a running result, and the operator that takes each record into it. */
export interface Total {
  readonly path: FieldPath;
  readonly operator: string;
}

/** Whether starting from a value once more changes nothing, by operator. */
const IS_NEUTRAL: Readonly<Record<string, (zero: unknown) => boolean>> = {
  "+": (zero) => zero === 0 || zero === 0n,
  "*": (zero) => zero === 1 || zero === 1n,
  "^": (zero) => zero === 0 || zero === 0n,
  "|": () => true,
  "&": () => true,
  max: () => true,
  min: () => true,
};

/** Paths start with the index of a parameter. */
type Bindings = Map<string, FieldPath>;

const isSame = (a: FieldPath | undefined, b: FieldPath): boolean => JSON.stringify(a) === JSON.stringify(b);

function bare(node: Node): Node {
  return /^(Parenthesized|TS(As|NonNull|Satisfies))Expression$/.test(node.type) ? bare(childrenOf(node)[0]) : node;
}

function nameOf(key: Node, isComputed: boolean): string | undefined {
  if (key.type === "Literal") return String(key.value);
  return key.type === "Identifier" && !isComputed ? key.name : undefined;
}

/** The named parts of a literal or a pattern, unless it has others too. */
function partsOf(node: Node): [string, Node][] | undefined {
  const parts: [string | undefined, Node | null][] = [];
  if (node.type === "ArrayExpression" || node.type === "ArrayPattern") {
    for (const [index, item] of node.elements.entries()) if (item) parts.push([String(index), item]);
  } else if (node.type === "ObjectExpression" || node.type === "ObjectPattern") {
    for (const each of node.properties)
      parts.push(each.type === "Property" ? [nameOf(each.key, each.computed), each.value] : [undefined, null]);
  } else return undefined;
  return parts.every(([name]) => name !== undefined) ? (parts as [string, Node][]) : undefined;
}

function bind(pattern: Node, path: FieldPath, bindings: Bindings): boolean {
  if (pattern.type === "Identifier") return Boolean(bindings.set(pattern.name, path));
  return partsOf(pattern)?.every(([name, part]) => bind(part, [...path, name], bindings)) ?? false;
}

class Fold {
  private readonly bindings: Bindings;
  private readonly captures: readonly string[];
  /** Whether both arguments are running results. */
  private readonly merges: boolean;

  constructor(bindings: Bindings, captures: readonly string[], merges: boolean) {
    this.bindings = bindings;
    this.captures = captures;
    this.merges = merges;
  }

  totalsIn(given: Node, path: FieldPath): Total[] | undefined {
    const node = bare(given);
    const parts = partsOf(node)?.map(([name, part]) => this.totalsIn(part, [...path, name]));
    if (parts) return parts.includes(undefined) ? undefined : (parts.flat() as Total[]);
    const [operator, operands] = this.operationOf(node) ?? ["", []];
    if (!Object.hasOwn(IS_NEUTRAL, operator) || operands.length !== 2) return undefined;
    const own = operands.findIndex((operand) => isSame(this.pathOf(operand), ["0", ...path]));
    if (own < 0) return undefined;
    const other = operands[1 - own];
    const fits = this.merges ? isSame(this.pathOf(other), ["1", ...path]) : !this.readsResult(other);
    return fits ? [{ path, operator }] : undefined;
  }

  private operationOf(node: Node): [string, Node[]] | undefined {
    if (node.type === "BinaryExpression") return [node.operator, [node.left, node.right]];
    if (node.type !== "CallExpression" || node.callee.type !== "MemberExpression") return undefined;
    const { object, property, computed } = node.callee;
    const isMath = object.type === "Identifier" && object.name === "Math";
    if (!isMath || this.bindings.has("Math") || this.captures.includes("Math")) return undefined;
    return [nameOf(property, computed) ?? "", node.arguments];
  }

  private pathOf(given: Node): FieldPath | undefined {
    const node = bare(given);
    if (node.type === "Identifier") return this.bindings.get(node.name);
    if (node.type !== "MemberExpression") return undefined;
    const [holder, name] = [this.pathOf(node.object), nameOf(node.property, node.computed)];
    return holder && name !== undefined ? [...holder, name] : undefined;
  }

  private readsResult(node: Node): boolean {
    if (node.type === "Identifier") return node.name === "arguments" || this.bindings.get(node.name)?.[0] === "0";
    if (node.type === "MemberExpression" && !node.computed) return this.readsResult(node.object);
    return childrenOf(node).some((child) => this.readsResult(child));
  }
}

/** A function, by its field in a snapshot. */
type Named = readonly [args: Snapshot, name: string];

/** The totals of a function such as `(a, b) => [a[0] + b[0], Math.max(a[1], b[1])]`, if that is all that it computes. */
function totalsOf([args, name]: Named, merges: boolean): Total[] | undefined {
  const copy = inspected(args);
  const shipped = copy?.functions.get((copy.value as Record<string, object>)[name]);
  const source = shipped && sourceOf(shipped.code);
  if (!source?.node.body) return undefined;
  const { params, body } = source.node;
  const [first] = body.type === "BlockStatement" ? body.body : [];
  const returned = body.type !== "BlockStatement" ? body : first?.type === "ReturnStatement" && first.argument;
  const bindings: Bindings = new Map();
  if (!returned || !params.every((param, index) => bind(param, [String(index)], bindings))) return undefined;
  return new Fold(bindings, source.captures, merges).totalsIn(returned, []);
}

interface Start {
  readonly zero?: unknown[];
  readonly create?: unknown;
}

const startOf = (args: Snapshot): Start => (inspected(args)?.value ?? { create: "unknown" }) as Start;

/** Whether a record is a running result. Otherwise each task starts one afresh, which may show how many tasks there were. */
export function startsFromRecord(args: Snapshot | undefined): boolean {
  const { zero = [], create } = args ? startOf(args) : {};
  return zero.length === 0 && !create;
}

/**
 * The totals of a fold whose records may come in any order and in any number of partitions, as long as none that is added
 * is text. Without a `zero` beside `add`, a record is a running result.
 */
export function commutingTotals(add: Named, merge: Named): Total[] | undefined {
  const { zero = [], create } = startOf(add[0]);
  const totals = create ? undefined : totalsOf(add, zero.length === 0);
  if (JSON.stringify(totalsOf(merge, true)) !== JSON.stringify(totals)) return undefined;
  const isNeutral = ({ path, operator }: Total, start: unknown): boolean =>
    IS_NEUTRAL[operator](path.reduce((value, name) => Object(value)[name], start));
  return totals?.every((total) => zero.every((start) => isNeutral(total, start))) ? totals : undefined;
}
