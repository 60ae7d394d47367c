import type { PartPath } from "../borrowing.ts";
import { childrenOf, type Node, type NodeOf } from "./syntax.ts";

export interface PatternBinding {
  readonly node: NodeOf<"Identifier">;
  /** The part of the value that it is given, or for a rest element the part that it gathers from. */
  readonly path: PartPath;
  readonly isRest?: boolean;
}

/** The steps from a pattern's value to its child's, or nothing if the child is not a pattern. */
function stepsTo(child: Node, pattern: Node): PartPath | undefined {
  if (pattern.type === "AssignmentPattern") return child === pattern.left ? [] : undefined;
  if (pattern.type === "ArrayPattern" && child.type !== "RestElement")
    return [`${pattern.elements.indexOf(child as never)}`];
  if (pattern.type !== "Property") return child.type === "Decorator" ? undefined : [];
  const name = !pattern.computed && pattern.key.type === "Identifier" ? pattern.key.name : null;
  return child === pattern.value ? [name] : undefined;
}

/** The variables that a pattern declares. `visit` is given its other parts: keys, default values and decorators. */
export function bindingsOf(pattern: Node, path: PartPath = [], visit?: (other: Node) => void): PatternBinding[] {
  const bindings: PatternBinding[] = pattern.type === "Identifier" ? [{ node: pattern, path }] : [];
  for (const child of childrenOf(pattern)) {
    const steps = stepsTo(child, pattern);
    if (steps) bindings.push(...bindingsOf(child, [...path, ...steps], visit));
    else visit?.(child);
  }
  return pattern.type === "RestElement" ? bindings.map(({ node }) => ({ node, path, isRest: true })) : bindings;
}
