import { SUPPORT } from "../code.ts";
import type { Edits } from "./edits.ts";
import type { Unit } from "./scopes.ts";
import { afterDirectives, childrenOf, type Node } from "./syntax.ts";
import { WRAPPER } from "./usage.ts";

// Bun drops a function's frame when it ends in a call, so `(line) => JSON.parse(line)` would be missing from the stack
// of its own error. A call whose result is assigned to a variable is not the last thing done.

const RESULT = `${SUPPORT}Result`;

function tailCallees(node: Node): Node[] {
  if (node.type === "CallExpression") return [node.callee];
  if (node.type === "ConditionalExpression") return [node.consequent, node.alternate].flatMap(tailCallees);
  if (node.type === "LogicalExpression") return tailCallees(node.right);
  return WRAPPER.test(node.type) ? childrenOf(node).flatMap(tailCallees) : [];
}

function returnedIn(node: Node): Node[] {
  if (node.type === "ReturnStatement") return node.argument ? [node.argument] : [];
  return /Statement$|^(SwitchCase|CatchClause)$/.test(node.type) ? childrenOf(node).flatMap(returnedIn) : [];
}

/** It must make the first edits. Gives the text that must follow the function's. */
export function keepFrame(edits: Edits, { node }: Unit, globals: readonly string[]): string {
  if (!("params" in node) || !node.body || node.async || node.generator) return "";
  // Recursion may count on tail calls for its depth, so a call that could lead back here is left as it is.
  const isInline = node.parent?.type === "CallExpression" && !node.id;
  const isMember = /^(Property|MethodDefinition|AssignmentExpression)$/.test(node.parent?.type ?? "");
  const mayRecur = (callee: Node): boolean =>
    !isInline && (callee.type === "Identifier" ? !globals.includes(callee.name) : isMember);
  const { body } = node;
  const results = (body.type === "BlockStatement" ? returnedIn(body) : [body]).filter((result) => {
    const callees = tailCallees(result);
    return callees.length > 0 && !callees.some(mayRecur);
  });
  if (results.length === 0) return "";
  if (body.type === "BlockStatement") edits.insert(afterDirectives(body.body, body.start + 1), `;var ${RESULT};`);
  else edits.insert(body.start, `{var ${RESULT};return`);
  for (const { start } of results) edits.insert(start, ` ${RESULT}=`);
  return body.type === "BlockStatement" ? "" : "}";
}
