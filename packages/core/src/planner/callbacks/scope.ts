import { relative } from "node:path";
import type { Code } from "@hibana/closure";
import { childrenOf, type Node, parse } from "@hibana/closure/transform/syntax";
import { cached } from "@hibana/runtime";
import type { FunctionNode, Term } from "./terms.ts";

/** A shipped function's syntax. */
export interface Source {
  readonly node: FunctionNode;
  /** What it calls its captured values, in their order. */
  readonly captures: readonly string[];
  /** The names that are assigned to, anywhere in it. */
  readonly assigned: ReadonlySet<string>;
  /** The user's `file:line`. */
  placeOf(node: Node): string;
}

export const isFunction = (node: Node): node is FunctionNode => "params" in node && "generator" in node;

function* descendants(node: Node, enters: (node: Node) => boolean): Generator<Node> {
  for (const child of childrenOf(node)) {
    yield child;
    if (enters(child)) yield* descendants(child, enters);
  }
}

export function namesIn(pattern: Node | null): string[] {
  if (pattern?.type === "Identifier") return [pattern.name];
  if (pattern?.type === "AssignmentPattern") return namesIn(pattern.left);
  if (pattern?.type === "Property") return namesIn(pattern.value);
  if (pattern?.type === "VariableDeclarator") return namesIn(pattern.id);
  return pattern && /Pattern$|^(RestElement|VariableDeclaration)$/.test(pattern.type)
    ? childrenOf(pattern).flatMap(namesIn)
    : [];
}

const isVar = (node: Node): boolean => node.type === "VariableDeclaration" && node.kind === "var";

const hoisted = new WeakMap<Node, string[]>();

export function varsIn(fn: FunctionNode): string[] {
  return cached(hoisted, fn, () => [...descendants(fn, (node) => !isFunction(node))].filter(isVar).flatMap(namesIn));
}

function assignedBy(node: Node): string[] {
  if (node.type === "AssignmentExpression") return namesIn(node.left);
  if (node.type === "UpdateExpression") return namesIn(node.argument);
  const isLoop = node.type === "ForOfStatement" || node.type === "ForInStatement";
  if (isLoop && node.left.type !== "VariableDeclaration") return namesIn(node.left);
  return isVar(node) ? namesIn(node) : [];
}

function parseSource({ factory, file, line }: Code): Source | undefined {
  const program = parse("callback.js", factory)?.program;
  const [wrapper] = program ? descendants(program, () => true).filter(isFunction) : [];
  const statements = wrapper?.body?.type === "BlockStatement" ? wrapper.body.body : [];
  const returned = statements.find((statement) => statement.type === "ReturnStatement")?.argument;
  const node = returned?.type === "ArrayExpression" ? returned.elements[0] : undefined;
  if (!node || !isFunction(node)) return undefined;
  const near = relative(process.cwd(), file);
  return {
    node,
    captures: statements.filter(isVar).flatMap(namesIn),
    assigned: new Set(descendants(node, () => true).flatMap(assignedBy)),
    placeOf: ({ start }) =>
      `${near.startsWith("..") ? file : near}:${line + factory.slice(node.start, start).split("\n").length - 1}`,
  };
}

const sources = new WeakMap<Code, Source | undefined>();

/** Nothing for a class. */
export const sourceOf = (code: Code): Source | undefined => cached(sources, code, parseSource);

export interface Variable {
  /** Every value that it has had. It has none until its declaration is reached. */
  value: Term | undefined;
  /** How many loops were running when it was made. */
  readonly loops: number;
}

export class Scope {
  readonly source: Source;
  readonly variables: Map<string, Variable> = new Map();
  private readonly parent: Scope | undefined;

  constructor(outer: Scope | Source) {
    this.parent = outer instanceof Scope ? outer : undefined;
    this.source = outer instanceof Scope ? outer.source : outer;
  }

  find(name: string): Variable | undefined {
    return this.variables.get(name) ?? this.parent?.find(name);
  }
}
