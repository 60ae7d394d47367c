import { ANY_MEMBER, RESULT } from "../identity.ts";
import { rootVariable, VISITING, visitedBy, withAliases } from "./flow.ts";
import { bindingsOf } from "./patterns.ts";
import type { Node, NodeOf } from "./syntax.ts";
import { accessOn, calledName, inContext, isAssigned, isCalled, memberName } from "./usage.ts";

/** A test of whether part of an argument is the very object at `path`, or is one of that collection's members. */
export interface IdentityTest {
  readonly argument: number;
  readonly path: readonly string[];
  readonly ofMembers: boolean;
}

/** A call of the function at `path`. For each of its arguments, the caller's own argument that it is a part of. */
export interface HelperCall {
  readonly path: readonly string[];
  readonly from: readonly (number | undefined)[];
}

/** The value at `path` is argument number `position` in a call of the variable `callee`, or of a member of it. */
export interface Handover extends HelperCall {
  readonly callee: readonly string[];
  readonly position: number;
  /** Whether the argument is an array literal, which holds the value. */
  readonly isListed: boolean;
  /** The tests on what that call gives. */
  readonly resultTests: readonly IdentityTest[];
}

/** What a function does with its arguments and one captured value. In a class, the only argument is the instance. */
export interface ArgumentUses {
  readonly identityTests: IdentityTest[];
  readonly helperCalls: HelperCall[];
  readonly handovers: Handover[];
  /** The parts of the value that it may give. */
  readonly returns: (readonly string[])[];
  /** The parts that it compares with anything but a literal, searches, or hands to a function that may. */
  readonly compared: (readonly string[])[];
}

const noUses = (): ArgumentUses => ({ identityTests: [], helperCalls: [], handovers: [], returns: [], compared: [] });

export const SEARCHES = ["has", "get", "includes", "indexOf", "lastIndexOf"];

/** Where a literal holds a value, if not in a field. */
const [FIRST, MAP_KEY] = ["[0]", "[key]"];

function isPrototypeAssignment(node: Node | null | undefined): boolean {
  return node?.type === "AssignmentExpression" && /\.prototype\.\w+$/.test(calledName(node.left) ?? "");
}

/** Whether it is a class or a prototype's method, whose instance counts as its only argument. */
export function testsInstance(unit: Node): boolean {
  return unit.type.startsWith("Class") || isPrototypeAssignment(unit.parent);
}

function isResultOf(node: Node, fn: Node): boolean {
  let outer = node.parent;
  if (outer?.type !== "ReturnStatement") return Reflect.get(fn, "body") === node;
  while (outer && !outer.type.includes("Function")) outer = outer.parent;
  return outer === fn;
}

/** Whether the expression around it may have its value, as in `a ?? b`, `test ? a : b` and `await a`. */
function isPassedUp(node: Node): boolean {
  const { parent } = node;
  if (parent?.type === "ConditionalExpression") return parent.test !== node;
  if (parent?.type === "LogicalExpression") return parent.operator !== "&&" || parent.right === node;
  return parent?.type === "AwaitExpression";
}

/** Whether it is in a method that an instance may run after it has been stored. */
function isInInstanceMethod({ parent }: Node): boolean {
  if (parent?.type === "MethodDefinition") return !parent.static && parent.kind !== "constructor";
  return !!parent && (isPrototypeAssignment(parent) || isInInstanceMethod(parent));
}

function isVariable(node: Node): boolean {
  const { parent } = node;
  if (parent?.type === "MemberExpression") return parent.computed || parent.object === node;
  return parent?.type !== "Property" || parent.value === node;
}

/** The uses of the variable that `binding` declares, going by its name. */
function usesOf(binding: Node & { name: string }, after: number, nodes: readonly Node[]): Node[] {
  let scope = binding.parent;
  while (scope?.parent && !/Function|^(Block|For\w*)Statement$/.test(scope.type)) scope = scope.parent;
  const [start, end] = [Math.max(binding.end, after), scope?.end ?? 0];
  const isUse = (node: Node): boolean => node.type === "Identifier" && node.name === binding.name && isVariable(node);
  return nodes.filter((node) => node.start >= start && node.end <= end && isUse(node));
}

function parametersOf(fn: Node | undefined): Node[] {
  const parameters = fn && "params" in fn && Array.isArray(fn.params) ? (fn.params as Node[]) : [];
  return parameters.filter((parameter) => parameter.type !== "Identifier" || parameter.name !== "this");
}

/** Where a class names itself, which it need not capture. */
export function ownNameUses(nodes: readonly Node[]): Node[] {
  const [{ id }] = nodes as NodeOf<"ClassDeclaration">[];
  const isOwn = (node: Node): boolean =>
    node.type === "ThisExpression" ? !isInInstanceMethod(node) : node.type === "Identifier" && node.name === id?.name;
  return nodes.filter((node) => node !== id && isOwn(node) && isVariable(node));
}

/** Where a method names the object that it is called on. An arrow function's `this` is a capture. */
export function receiverUses(nodes: readonly Node[]): Node[] {
  const ownerOf = (node: Node | null | undefined): Node | null | undefined =>
    !node || /^(Function|Class)(Declaration|Expression)$/.test(node.type) ? node : ownerOf(node.parent);
  return testsInstance(nodes[0])
    ? []
    : nodes.filter((use) => use.type === "ThisExpression" && ownerOf(use) === nodes[0]);
}

/** For each parameter of the function that `nodes` make up, its uses. */
export function parameterUses(nodes: readonly Node[]): Node[][] {
  return parametersOf(nodes[0]).map((node) => (node.type === "Identifier" ? usesOf(node, 0, nodes) : []));
}

/** Gives the function that finds `use.a === x`, `switch (x) { case use: }`, `use.has(x.key)`, `use(x)` and the like. */
export function argumentUsesIn(nodes: readonly Node[]): (uses: readonly Node[]) => ArgumentUses {
  const isClass = testsInstance(nodes[0]);
  const named = parametersOf(nodes[0]).flatMap((parameter, i) =>
    bindingsOf(parameter).map(({ node }) => [node.name, i] as const),
  );
  const positions = withAliases(nodes, new Map(isClass ? [["this", 0]] : named));
  const positionOf = (node: Node | undefined): number | undefined =>
    node && (!isClass || isInInstanceMethod(node)) ? positions.get(rootVariable(node) ?? "") : undefined;

  function followBinding(pattern: Node | undefined, from: Node, path: readonly string[], found: ArgumentUses): void {
    if (pattern?.type === "Identifier" && !positions.has(pattern.name)) {
      for (const use of usesOf(pattern, from.end, nodes)) follow(use, path, found);
    } else if (pattern?.type === "ObjectPattern") {
      for (const part of pattern.properties) {
        if (part.type === "Property" && !part.computed && part.key.type === "Identifier")
          followBinding(part.value, from, [...path, part.key.name], found);
      }
    }
  }

  /** A variable that is assigned to may hold something else by the time that it is tested. */
  const onlyResults = ({ returns, compared }: ArgumentUses): ArgumentUses => ({ ...noUses(), returns, compared });

  function noteTest(other: Node | undefined, path: readonly string[], found: ArgumentUses, ofMembers = false): void {
    const argument = positionOf(other);
    if (other?.type !== "Literal") found.compared.push(path);
    if (argument !== undefined) found.identityTests.push({ argument, path, ofMembers });
  }

  /** Follows an array, a set, a map or an object that the function makes, and that has the value under `key`. */
  function followHolder(holder: Node, key: string, path: readonly string[], found: ArgumentUses): void {
    const [outer, parent] = inContext(holder);
    const access = accessOn(holder);
    const name = memberName(access) ?? ANY_MEMBER;
    const made = parent?.type === "ArrayExpression" && parent.parent ? parent.parent : parent;
    if (made?.type === "NewExpression" && calledName(made.callee) === (made === parent ? "Set" : "Map")) {
      if (made === parent || key === FIRST) followHolder(made, made === parent ? ANY_MEMBER : MAP_KEY, path, found);
    } else if (parent?.type === "VariableDeclarator" && parent.id.type === "Identifier" && parent.init === outer) {
      const uses = usesOf(parent.id, outer.end, nodes);
      const isChanged = uses.some((use) => isAssigned(use) || isAssigned(accessOn(use) ?? use));
      for (const use of isChanged ? [] : uses) followHolder(use, key, path, found);
    } else if (parent?.type === "ForOfStatement" && parent.left.type === "VariableDeclaration") {
      if (key !== MAP_KEY) followBinding(parent.left.declarations[0].id, outer, path, found);
    } else if (access && isCalled(access) && [FIRST, ANY_MEMBER, MAP_KEY].includes(key)) {
      const [first] = (inContext(access)[1] as NodeOf<"CallExpression">).arguments;
      if (SEARCHES.includes(name)) noteTest(first, path, found);
      if (VISITING.test(name) && key !== MAP_KEY) followBinding(parametersOf(first)[0], outer, path, found);
    } else if (access && name === key && key !== ANY_MEMBER) {
      follow(access, path, found);
    }
  }

  function follow(node: Node, path: readonly string[], found: ArgumentUses): void {
    const [outer, parent] = inContext(node);
    const test = (other: Node | undefined, ofMembers = false, at = path): void => noteTest(other, at, found, ofMembers);
    const handOver = (
      call: NodeOf<"CallExpression">,
      argument: Node,
      resultTests: readonly IdentityTest[] = [],
    ): void => {
      const callee = (calledName(call.callee) ?? "").split(".");
      const position = (call.arguments as Node[]).indexOf(argument);
      const from = call.arguments.map(positionOf);
      found.handovers.push({ path, callee, position, isListed: argument !== outer, from, resultTests });
    };
    const access = accessOn(node);
    if (isResultOf(outer, nodes[0])) {
      found.returns.push(path);
    } else if (parent && isPassedUp(outer)) {
      follow(parent, path, found);
    } else if (parent?.type === "BinaryExpression" && /^[=!]==?$/.test(parent.operator)) {
      test(parent.left === outer ? parent.right : parent.left);
    } else if (parent?.type === "SwitchCase") {
      test((parent.parent as NodeOf<"SwitchStatement">).discriminant);
    } else if (parent?.type === "ArrayExpression") {
      followHolder(parent, parent.elements[0] === outer ? FIRST : ANY_MEMBER, path, found);
      if (parent.parent?.type === "CallExpression") handOver(parent.parent, parent);
    } else if (parent?.type === "Property" && parent.parent?.type === "ObjectExpression" && !parent.computed) {
      followHolder(parent.parent, calledName(parent.key) ?? "", path, found);
    } else if (parent?.type === "NewExpression" && parent.callee === outer) {
      follow(parent, [...path, "prototype"], { ...noUses(), helperCalls: found.helperCalls });
    } else if (parent?.type === "VariableDeclarator" && parent.init === outer) {
      const isConstant = Reflect.get(parent.parent ?? {}, "kind") === "const";
      followBinding(parent.id, outer, path, isConstant ? found : onlyResults(found));
    } else if (parent?.type === "AssignmentExpression" && parent.right === outer && parent.left.type === "Identifier") {
      const { name } = parent.left;
      const later = nodes.filter((use) => use.type === "Identifier" && use.name === name && use.start >= parent.end);
      for (const use of positions.has(name) ? [] : later.filter(isVariable)) {
        if (isResultOf(inContext(use)[0], nodes[0])) found.returns.push(path);
      }
    } else if (parent?.type === "ForOfStatement" && parent.left.type === "VariableDeclaration") {
      followBinding(parent.left.declarations[0].id, outer, [...path, ANY_MEMBER], found);
    } else if (parent?.type === "CallExpression" && isCalled(node)) {
      const [holder, method] = [path.slice(0, -1), path.at(-1) ?? ""];
      if (SEARCHES.includes(method)) test(parent.arguments[0], true, holder);
      if (VISITING.test(method))
        followBinding(parametersOf(parent.arguments[0])[0], outer, [...holder, ANY_MEMBER], found);
      found.helperCalls.push({ path, from: parent.arguments.map(positionOf) });
      follow(parent, [...path, RESULT], found);
    } else if (visitedBy(outer)) {
      found.helperCalls.push({ path, from: [positionOf(visitedBy(outer))] });
    } else if (parent?.type === "CallExpression") {
      const callee = calledName(parent.callee) ?? "";
      const position = (parent.arguments as Node[]).indexOf(outer);
      const search = parent.callee.type === "MemberExpression" ? parent.callee : undefined;
      if (callee === "Object.is") {
        test(parent.arguments[1 - position]);
      } else if (callee === "Object.values") {
        follow(parent, path, found);
      } else if (search && SEARCHES.includes(memberName(search) ?? "") && positionOf(search.object) !== undefined) {
        test(search.object);
      } else {
        const ofResult = noUses();
        follow(parent, [], ofResult);
        handOver(parent, outer, ofResult.identityTests);
        found.compared.push(path);
      }
    } else if (access) {
      follow(access, [...path, memberName(access) ?? ANY_MEMBER], found);
    }
  }

  return (uses) => {
    const found = noUses();
    for (const use of uses) follow(use, [], found);
    return found;
  };
}
