import { bindingsOf } from "./patterns.ts";
import type { Node } from "./syntax.ts";
import { memberName, WRAPPER } from "./usage.ts";

/** Methods that give a collection's own members. */
const SELECTING = /^(get|at|find|findLast|values|keys|entries)$/;
/** Methods whose callback is given each member first. */
export const VISITING = /^(map|flatMap|filter|find(Last)?(Index)?|some|every|forEach)$/;

/** The variable whose value this is, or is a part of: for `a.b[0]` and `a.get(key)`, "a". */
export function rootVariable(node: Node | undefined): string | undefined {
  if (node?.type === "Identifier") return node.name;
  if (node?.type === "ThisExpression") return "this";
  if (node?.type === "MemberExpression") return rootVariable(node.object);
  if (node?.type === "LogicalExpression") return rootVariable(node.left);
  if (node?.type === "CallExpression" && node.callee.type === "MemberExpression") {
    return SELECTING.test(memberName(node.callee) ?? "") ? rootVariable(node.callee.object) : undefined;
  }
  return node && WRAPPER.test(node.type) ? rootVariable(Reflect.get(node, "expression")) : undefined;
}

/** The pattern that a node binds, and the expression that it takes the value from. */
function bindingIn(node: Node): [pattern: Node | undefined, from: Node | undefined] {
  if (node.type === "VariableDeclarator") {
    const loop = node.parent?.parent;
    return [node.id, node.init ?? (loop?.type === "ForOfStatement" ? loop.right : undefined)];
  }
  const call = node.type.endsWith("FunctionExpression") ? node.parent : undefined;
  const callee = call?.type === "CallExpression" ? call.callee : undefined;
  if (callee?.type !== "MemberExpression" || !VISITING.test(memberName(callee) ?? "")) return [undefined, undefined];
  return [Reflect.get(node, "params")[0], callee.object];
}

/** Adds to `labels` each variable that holds a part of one that is there, under the same label. It goes by names. */
export function withAliases<Label>(nodes: readonly Node[], labels: Map<string, Label>): Map<string, Label> {
  for (const node of nodes) {
    const [pattern, from] = bindingIn(node);
    const label = labels.get(rootVariable(from) ?? "");
    if (pattern && label !== undefined) for (const binding of bindingsOf(pattern)) labels.set(binding.node.name, label);
  }
  return labels;
}

/** For a function that is handed to `list.filter(…)` or the like, the list. */
export function visitedBy(callback: Node): Node | undefined {
  const callee = callback.parent?.type === "CallExpression" ? callback.parent.callee : undefined;
  const isVisit = callee?.type === "MemberExpression" && callee !== callback && VISITING.test(memberName(callee) ?? "");
  return isVisit ? callee.object : undefined;
}
