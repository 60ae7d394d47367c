import { rootVariable, visitedBy, withAliases } from "./flow.ts";
import { bindingsOf } from "./patterns.ts";
import type { Node, NodeOf } from "./syntax.ts";
import { accessOn, inContext, isCalled, memberName } from "./usage.ts";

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

/** What a function does with its arguments and one captured value. */
export interface ArgumentUses {
  readonly identityTests: IdentityTest[];
  readonly helperCalls: HelperCall[];
}

const SEARCHES = ["has", "get", "includes", "indexOf", "lastIndexOf"];

/** Gives the function that finds `use.a === x`, `switch (x) { case use: }`, `use.has(x.key)`, `use(x)` and the like. */
export function argumentUsesIn(nodes: readonly Node[]): (uses: readonly Node[]) => ArgumentUses {
  const parameters = "params" in nodes[0] && Array.isArray(nodes[0].params) ? (nodes[0].params as Node[]) : [];
  const named = parameters
    .filter((parameter) => parameter.type !== "Identifier" || parameter.name !== "this")
    .flatMap((parameter, i) => bindingsOf(parameter).map(({ node }) => [node.name, i] as const));
  const positions = withAliases(nodes, new Map(named));
  const positionOf = (node: Node | undefined): number | undefined => positions.get(rootVariable(node) ?? "");

  function follow(node: Node, path: readonly string[], found: ArgumentUses): void {
    const [outer, parent] = inContext(node);
    const test = (other: Node | undefined, ofMembers = false, at = path): void => {
      const argument = positionOf(other);
      if (argument !== undefined) found.identityTests.push({ argument, path: at, ofMembers });
    };
    const access = accessOn(node);
    const name = memberName(access);
    if (parent?.type === "BinaryExpression" && /^[=!]==?$/.test(parent.operator)) {
      test(parent.left === outer ? parent.right : parent.left);
    } else if (parent?.type === "SwitchCase") {
      test((parent.parent as NodeOf<"SwitchStatement">).discriminant);
    } else if (parent?.type === "CallExpression" && isCalled(node)) {
      if (SEARCHES.includes(path.at(-1) ?? "")) test(parent.arguments[0], true, path.slice(0, -1));
      found.helperCalls.push({ path, from: parent.arguments.map(positionOf) });
    } else if (visitedBy(outer)) {
      found.helperCalls.push({ path, from: [positionOf(visitedBy(outer))] });
    } else if (access && name !== undefined) {
      follow(access, [...path, name], found);
    }
  }

  return (uses) => {
    const found: ArgumentUses = { identityTests: [], helperCalls: [] };
    for (const use of uses) follow(use, [], found);
    return found;
  };
}
