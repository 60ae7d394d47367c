import type { PartPath } from "../borrowing.ts";
import { childrenOf, type Node } from "./syntax.ts";
import { accessOn, isAssigned, isCalled, memberName } from "./usage.ts";

interface Binding {
  readonly node: Node;
  readonly path: PartPath;
}

/** The variables that a pattern declares, each with the part of the arguments that it is given. */
function bindingsOf(node: Node, path: PartPath): Binding[] {
  if (node.type === "AssignmentPattern") return bindingsOf(node.left, path);
  if (node.type === "ArrayPattern") {
    return node.elements.flatMap((element, index) => (element ? bindingsOf(element, [...path, String(index)]) : []));
  }
  if (node.type !== "ObjectPattern") return [{ node, path }];
  return node.properties.flatMap((property) => {
    if (property.type !== "Property") return [{ node: property, path }];
    const name = !property.computed && property.key.type === "Identifier" ? property.key.name : null;
    return bindingsOf(property.value, [...path, name]);
  });
}

/** Follows reads such as `row.features[i]` to the part whose value is really used. */
function partUsed(use: Node, from: PartPath): PartPath {
  const path = [...from];
  for (let access = accessOn(use); access && !isAssigned(access) && !isCalled(access); access = accessOn(access)) {
    const { property } = access;
    path.push(memberName(access) ?? (property.type === "Literal" ? String(property.value) : null));
  }
  return path;
}

/**
 * The parts of its arguments that a function might keep, change or hand on. It errs on the side of more: any other
 * mention of a parameter's name counts as a use. A path starts with the argument's position.
 */
export function escapingParts(fn: Node): PartPath[] {
  if (!("params" in fn && "async" in fn) || fn.async || fn.generator) return [[]];
  const bindings = fn.params.flatMap((parameter, index) => bindingsOf(parameter, [String(index)]));
  // A rest element takes in all that follows it.
  const escaping: PartPath[] = bindings.flatMap(({ node, path }) =>
    node.type === "Identifier" ? [] : [path.slice(0, -1)],
  );
  const visit = (node: Node, isNested: boolean): void => {
    if (node.type === "Identifier") {
      if (node.name === "arguments" || node.name === "eval") escaping.push([]);
      for (const binding of bindings) {
        if (binding.node.start === node.start || !("name" in binding.node) || binding.node.name !== node.name) continue;
        escaping.push(isNested ? binding.path : partUsed(node, binding.path));
      }
    }
    const nests = isNested || (node !== fn && /Function|Class/.test(node.type));
    for (const child of childrenOf(node)) visit(child, nests);
  };
  visit(fn, false);
  return [...new Map(escaping.map((path) => [JSON.stringify(path), path])).values()];
}
