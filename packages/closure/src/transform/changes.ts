import { rootVariable, withAliases } from "./flow.ts";
import { childrenOf, isTypeOnly, literalText, type Node } from "./syntax.ts";
import { calledName, isAssigned, isCalled, isRecipeCall, memberName, WRAPPER } from "./usage.ts";

const words = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

/** Standard methods that change no object but an iterator, and call only the functions that they are given. */
export const HARMLESS_METHODS = words(`
  at charAt charCodeAt codePointAt concat endsWith includes indexOf lastIndexOf localeCompare match matchAll normalize
  padEnd padStart repeat replace replaceAll search slice split startsWith substring toLowerCase toUpperCase trim trimEnd
  trimStart toString toFixed toPrecision toISOString getTime test exec every some filter find findIndex findLast flat
  flatMap forEach join map reduce toReversed toSorted toSpliced with keys values entries has get take drop toArray next
  hasOwnProperty`);
export const CHANGING_METHODS = words(
  "push pop shift unshift splice sort reverse fill copyWithin set add delete clear",
);

const GIVES_PRIMITIVE = /^(Number|String|Boolean|BigInt|parseInt|parseFloat|isNaN|isFinite|(Math|Number|String)\.\w+)$/;
const GIVES_NEW = /^(JSON\.(parse|stringify)|structuredClone)$/;
const ONLY_READS =
  /^(Array(\.(from|of|isArray))?|Iterator\.from|Object\.(keys|values|entries|fromEntries|hasOwn)|Date(\.\w+)?|Map|Set|RegExp|\w*Error|\w+\d+Array)$/;

export function isHarmlessGlobal(name: string): boolean {
  return GIVES_PRIMITIVE.test(name) || GIVES_NEW.test(name) || ONLY_READS.test(name);
}

export function nodesIn(node: Node, found: Node[] = []): Node[] {
  found.push(node);
  for (const child of childrenOf(node)) if (!isTypeOnly(child)) nodesIn(child, found);
  return found;
}

export function calleeOf(node: Node): Node | undefined {
  if (node.type === "TaggedTemplateExpression") return node.tag;
  return node.type === "CallExpression" || node.type === "NewExpression" ? node.callee : undefined;
}

/** Whether the code assigns to a part of one of these variables, or calls a method that changes one. */
export function changesAnyOf(nodes: readonly Node[], variables: readonly string[]): boolean {
  const aliases = withAliases(nodes, new Map(variables.map((name) => [name, true])));
  return nodes.some((node) => {
    if (node.type !== "MemberExpression" || !aliases.has(rootVariable(node) ?? "")) return false;
    return isCalled(node) ? CHANGING_METHODS.has(memberName(node) ?? "") : isAssigned(node);
  });
}

function namesWrittenBy(node: Node): (string | undefined)[] {
  if (node.type === "MemberExpression") return isAssigned(node) ? [memberName(node) ?? literalText(node.property)] : [];
  if (node.type !== "CallExpression") return [];
  const name = calledName(node.callee) ?? "";
  const setsMany = /\.(set|config|configure)$/.test(name) && node.arguments.length === 1;
  return setsMany || /^(Object\.assign|Reflect\.set)$/.test(name) ? ["*"] : [];
}

export function writtenNames(nodes: readonly Node[]): string[] {
  return [...new Set(nodes.flatMap(namesWrittenBy))].filter((name) => name !== undefined);
}

function setsUpInstance(target: Node & { object: Node }): boolean {
  let outer = target.parent;
  while (outer && !outer.type.includes("Function")) outer = outer.parent;
  const method = outer?.parent;
  return (
    target.object.type === "ThisExpression" && method?.type === "MethodDefinition" && method.kind === "constructor"
  );
}

/** Whether the code itself could change an object. The functions that it captures are judged on their own. */
export function mayChangeObjects(nodes: readonly Node[], globals: readonly string[]): boolean {
  return nodes.some((node) => {
    if (node.type === "MemberExpression") return isAssigned(node) && !setsUpInstance(node);
    const callee = calleeOf(node);
    if (!callee || isRecipeCall(node)) return false;
    const name = calledName(callee) ?? "";
    if (globals.includes(name.split(".")[0])) return !isHarmlessGlobal(name);
    if (callee.type === "MemberExpression") return !HARMLESS_METHODS.has(memberName(callee) ?? "");
    return callee.type !== "Identifier" && callee.type !== "Super";
  });
}

/** Whether all that a generator yields is made on the spot from primitives, so that nothing else can reach it. */
export function yieldsOnlyNew(nodes: readonly Node[], globals: readonly string[], outer: readonly string[]): boolean {
  const identifiers = nodes.filter((node) => node.type === "Identifier");
  const assumed = new Set<string>();

  function holdsPrimitives(name: string): boolean {
    if (assumed.has(name)) return true;
    assumed.add(name);
    const uses = identifiers.filter((node) => node.name === name);
    const isDeclared = uses.some((use) => use.parent?.type === "VariableDeclarator" && use.parent.id === use);
    return isDeclared && !outer.includes(name) && uses.every(getsPrimitive);
  }

  function getsPrimitive(use: Node): boolean {
    const parent = use.parent as Node;
    if (parent.type === "VariableDeclarator" && parent.id === use) return !!parent.init && isPrimitive(parent.init);
    if (parent.type === "AssignmentExpression" && parent.left === use) return isPrimitive(parent);
    const isBound = /Function|Class|Catch|Parameter/.test(parent.type);
    return parent.type === "UpdateExpression" || !(isBound || isAssigned(use));
  }

  const callsGlobal = (node: Node, pattern: RegExp): boolean => {
    const name = (node.type === "CallExpression" && calledName(node.callee)) || "";
    return pattern.test(name) && globals.includes(name.split(".")[0]);
  };

  function isPrimitive(node: Node): boolean {
    if (node.type === "Identifier") return node.name === "undefined" || holdsPrimitives(node.name);
    if (node.type === "AssignmentExpression")
      return !/^(\|\||&&|\?\?)?=$/.test(node.operator) || isPrimitive(node.right);
    if (node.type === "ConditionalExpression") return isPrimitive(node.consequent) && isPrimitive(node.alternate);
    if (node.type === "LogicalExpression" || WRAPPER.test(node.type)) return childrenOf(node).every(isPrimitive);
    return /Literal$|^(Binary|Unary|Update)Expression$/.test(node.type) || callsGlobal(node, GIVES_PRIMITIVE);
  }

  function isNew(node: Node): boolean {
    if (node.type === "Property") return isNew(node.value);
    if (/^(Array|Object)Expression$/.test(node.type) || WRAPPER.test(node.type)) return childrenOf(node).every(isNew);
    return isPrimitive(node) || callsGlobal(node, GIVES_NEW);
  }

  return nodes.every((node) => node.type !== "YieldExpression" || !node.argument || isNew(node.argument));
}
