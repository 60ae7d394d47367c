import type { Node, NodeOf } from "./syntax.ts";

const WRAPPERS = new Set([
  "ParenthesizedExpression",
  "ChainExpression",
  "TSAsExpression",
  "TSSatisfiesExpression",
  "TSNonNullExpression",
  "TSTypeAssertion",
  "TSInstantiationExpression",
]);

/** Methods of arrays, maps and sets that neither change the collection nor hand it to other code. */
const READING_METHODS = new Set(
  "has get at includes indexOf lastIndexOf slice concat join keys values entries toSorted toReversed".split(" "),
);

/** An expression with the parentheses and type assertions around it, and what holds that. */
function inContext(node: Node): [Node, Node | null | undefined] {
  let outer = node;
  while (outer.parent && WRAPPERS.has(outer.parent.type)) outer = outer.parent;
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

/** For `node === a.b[0]` and the like, "a". */
export function comparedVariable(node: Node): string | undefined {
  const [outer, parent] = inContext(node);
  if (parent?.type !== "BinaryExpression" || !/^[=!]==?$/.test(parent.operator)) return undefined;
  let other: Node = parent.left === outer ? parent.right : parent.left;
  while (other.type === "MemberExpression" || WRAPPERS.has(other.type)) {
    other = Reflect.get(other, "object") ?? Reflect.get(other, "expression");
  }
  return other.type === "Identifier" ? other.name : undefined;
}

/** For a function that is the value of `{ name: … }` or `object.name = …`, that name. */
export function propertyNameOf(node: Node): string | undefined {
  const { parent } = node;
  if (parent?.type === "Property") return dottedName(parent.key);
  const target = parent?.type === "AssignmentExpression" ? parent.left : undefined;
  return target?.type === "MemberExpression" ? memberName(target) : undefined;
}
