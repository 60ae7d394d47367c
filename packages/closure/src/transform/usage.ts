import { HOOKS } from "../instrumentation.ts";
import type { Node, NodeOf } from "./syntax.ts";

/** Syntax that leaves the value of the expression inside it as it is. */
export const WRAPPER = /^((Parenthesized|Chain|TS(As|Satisfies|NonNull|Instantiation))Expression|TSTypeAssertion)$/;

/** Methods of arrays, maps and sets that neither change the collection nor hand it to other code. */
const READING_METHODS = new Set(
  "has get at includes indexOf lastIndexOf slice concat join keys values entries toSorted toReversed".split(" "),
);

/** An expression with the parentheses and type assertions around it, and what holds that. */
export function inContext(node: Node): [Node, Node | null | undefined] {
  let outer = node;
  while (outer.parent && WRAPPER.test(outer.parent.type)) outer = outer.parent;
  return [outer, outer.parent];
}

export function isAssigned(node: Node): boolean {
  const [outer, parent] = inContext(node);
  switch (parent?.type) {
    case "AssignmentExpression":
    case "AssignmentPattern":
    case "ForInStatement":
    case "ForOfStatement":
      return parent.left === outer;
    case "UpdateExpression":
    case "ArrayPattern":
    case "RestElement":
      return true;
    case "UnaryExpression":
      return parent.operator === "delete";
    case "Property":
      return parent.value === outer && parent.parent?.type === "ObjectPattern";
    default:
      return false;
  }
}

export function isCalled(node: Node): boolean {
  const [outer, parent] = inContext(node);
  if (parent?.type === "TaggedTemplateExpression") return parent.tag === outer;
  return parent?.type === "CallExpression" && parent.callee === outer;
}

/** The `node.name` or `node[key]` that `node` is the object of. */
export function accessOn(node: Node): NodeOf<"MemberExpression"> | undefined {
  const [outer, parent] = inContext(node);
  return parent?.type === "MemberExpression" && parent.object === outer ? parent : undefined;
}

export function memberName(access: NodeOf<"MemberExpression"> | undefined): string | undefined {
  return access && !access.computed && access.property.type === "Identifier" ? access.property.name : undefined;
}

/** Whether this use of an array, map or set can neither change it nor pass it on. */
export function onlyReads(node: Node): boolean {
  const [outer, parent] = inContext(node);
  if (parent?.type === "SpreadElement" || (parent?.type === "ForOfStatement" && parent.right === outer)) return true;
  const access = accessOn(node);
  if (!access || isAssigned(access)) return false;
  return isCalled(access) ? READING_METHODS.has(memberName(access) ?? "") : memberName(access) !== "buffer";
}

/** "a.b.c", for an expression that is no more than that. */
export function dottedName(node: Node): string | undefined {
  if (node.type === "Identifier") return node.name;
  if (node.type !== "MemberExpression" || memberName(node) === undefined) return undefined;
  const object = dottedName(node.object);
  return object && `${object}.${memberName(node)}`;
}

/** The same through parentheses and type assertions, as in `(lib as any).set`. */
export function calledName(node: Node): string | undefined {
  if (WRAPPER.test(node.type)) return calledName(Reflect.get(node, "expression"));
  if (node.type !== "MemberExpression") return dottedName(node);
  const object = memberName(node) && calledName(node.object);
  return object && `${object}.${memberName(node)}`;
}

/** Whether it is the call that the transform put around an expression that may build a schema. */
export function isRecipeCall(node: Node | null | undefined): node is NodeOf<"CallExpression"> {
  return node?.type === "CallExpression" && dottedName(node.callee) === `globalThis.${HOOKS}.built`;
}

/** Whether it is a function that may be called later. The recipe of a schema is called at once. */
function defers({ type, parent }: Node): boolean {
  return type.includes("Function") && !isRecipeCall(parent);
}

/** Whether such a function inside `outer` holds the node. */
export function isNestedIn(node: Node, outer: Node): boolean {
  const { parent } = node;
  return !!parent && parent !== outer && (defers(parent) || isNestedIn(parent, outer));
}

/** For a function that is the value of `{ name: … }` or `object.name = …`, that name. */
export function propertyNameOf(node: Node): string | undefined {
  const { parent } = node;
  if (parent?.type === "Property") return dottedName(parent.key);
  const target = parent?.type === "AssignmentExpression" ? parent.left : undefined;
  return target?.type === "MemberExpression" ? memberName(target) : undefined;
}

/** For `const { a, b: c } = node`, "a" and "b". A rest element or a computed key has no name. */
export function destructuredNames(node: Node): (string | undefined)[] | undefined {
  const [outer, parent] = inContext(node);
  if (parent?.type !== "VariableDeclarator" || parent.init !== outer || parent.id.type !== "ObjectPattern")
    return undefined;
  return parent.id.properties.map((part) =>
    part.type === "Property" && !part.computed ? dottedName(part.key) : undefined,
  );
}
