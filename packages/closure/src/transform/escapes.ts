import type { PartPath } from "../borrowing.ts";
import { bindingsOf } from "./patterns.ts";
import { childrenOf, type Node } from "./syntax.ts";
import { accessOn, isAssigned, isCalled, memberName } from "./usage.ts";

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
  // TypeScript's `this` parameter takes no argument.
  const parameters = fn.params.filter((parameter) => parameter.type !== "Identifier" || parameter.name !== "this");
  const bindings = parameters.flatMap((parameter, index) =>
    bindingsOf(parameter, parameter.type === "RestElement" ? [] : [String(index)]),
  );
  const escaping: PartPath[] = bindings.flatMap(({ path, isRest }) => (isRest ? [path] : []));
  const visit = (node: Node, isNested: boolean): void => {
    if (node.type === "Identifier") {
      if (node.name === "arguments" || node.name === "eval") escaping.push([]);
      for (const binding of bindings) {
        if (binding.node.start === node.start || binding.node.name !== node.name) continue;
        escaping.push(isNested ? binding.path : partUsed(node, binding.path));
      }
    }
    const nests = isNested || (node !== fn && /Function|Class/.test(node.type));
    for (const child of childrenOf(node)) visit(child, nests);
  };
  visit(fn, false);
  return [...new Map(escaping.map((path) => [JSON.stringify(path), path])).values()];
}
