import { SUPPORT } from "../code.ts";
import type { Edits } from "./edits.ts";
import type { Unit } from "./scopes.ts";
import { afterDirectives, childrenOf, type Node } from "./syntax.ts";
import { memberName, WRAPPER } from "./usage.ts";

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

function methodName({ node: { parent } }: Unit): string | undefined {
  if (parent?.type === "AssignmentExpression" && parent.left.type === "MemberExpression")
    return memberName(parent.left);
  return parent && "key" in parent && parent.key.type === "Identifier" ? parent.key.name : undefined;
}

/** For a function that is shipped. It must make the first edits. Gives the text that must follow the function's. */
export function keepFrame(edits: Edits, { node }: Unit, globals: readonly string[]): string {
  const isInline = node.parent?.type === "CallExpression" && !node.id;
  const isMember = /^(Property|MethodDefinition|AssignmentExpression)$/.test(node.parent?.type ?? "");
  const mayRecur = (callee: Node): boolean =>
    !isInline && (callee.type === "Identifier" ? !globals.includes(callee.name) : isMember);
  return assignResults(edits, node, mayRecur);
}

/**
 * The same for the driver's functions that end in a call of a method, as an action or an operator finds its line in the
 * stack. Gives the function that makes the last edits.
 */
export function keepCallSites(edits: Edits, units: readonly Unit[]): () => void {
  const names = new Set(units.flatMap((unit) => [methodName(unit), unit.node.id?.name]));
  const mayRecur = (callee: Node): boolean => {
    const name = callee.type === "MemberExpression" ? memberName(callee) : undefined;
    return name === undefined || name === "call" || name === "apply" || names.has(name);
  };
  const endings = units.map(({ node }) => [node.end, assignResults(edits, node, mayRecur)] as const);
  return () => {
    for (const [end, text] of endings) if (text) edits.insert(end, text);
  };
}

/** Recursion may count on tail calls for its depth, so a call that could lead back here is left as it is. */
function assignResults(edits: Edits, node: Unit["node"], mayRecur: (callee: Node) => boolean): string {
  if (!("params" in node) || !node.body || node.async || node.generator) return "";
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
