import { childrenOf, isTypeOnly, type Node, parse, requiredSpecifier } from "../transform/syntax.ts";
import { dottedName } from "../transform/usage.ts";
import type { LoadingStep } from "./obstacles.ts";

const HARMLESS_CALLS = new Set(["Map", "Set", "RegExp", "Symbol", "Symbol.for", "Object.freeze"]);

function hasEffect(node: Node): boolean {
  switch (node.type) {
    case "CallExpression":
    case "NewExpression":
      return !HARMLESS_CALLS.has(dottedName(node.callee) ?? "");
    case "AssignmentExpression":
      return !/^(module\.)?exports\b/.test(dottedName(node.left) ?? "");
    default:
      return /^((Await|Import|TaggedTemplate)Expression|Decorator)$/.test(node.type);
  }
}

function addSteps(node: Node, steps: LoadingStep[]): void {
  if (isTypeOnly(node) || /Function(Declaration|Expression)$/.test(node.type)) return;
  if (node.type === "PropertyDefinition" && !node.static) return;
  for (const child of childrenOf(node)) addSteps(child, steps);
  const loads = requiredSpecifier(node);
  if (loads !== undefined) steps.push({ loads });
  else if (hasEffect(node)) steps.push("effect");
}

/** What loading a file does, in order. Declaring functions, classes and constant data does nothing. */
export function loadingSteps(path: string, source: string): LoadingStep[] {
  const program = parse(path, source)?.program;
  if (program === undefined) return ["effect"];
  const steps: LoadingStep[] = program.body.flatMap((node) => {
    const isLoaded = "source" in node && !isTypeOnly(node);
    return isLoaded && node.source ? [{ loads: node.source.value }] : [];
  });
  addSteps(program, steps);
  return steps;
}
