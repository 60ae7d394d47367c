import { CHANGING_METHODS, calleeOf, HARMLESS_METHODS } from "./changes.ts";
import type { Unit } from "./scopes.ts";
import type { Node } from "./syntax.ts";
import { accessOn, calledName, inContext, memberName } from "./usage.ts";

/** Standard globals that have nothing to do with chance, the time or the outside. */
const STEADY_GLOBAL =
  /^(undefined|NaN|Infinity|Number|String|Boolean|BigInt|Array|Object|JSON|Map|Set|RegExp|Iterator|parseInt|parseFloat|isNaN|isFinite|structuredClone|(en|de)codeURI(Component)?|\w*Error|\w+\d+Array|Math\.(?!random$)\w+|Date\.(UTC|parse))$/;

function isSteadyUse(name: string, use: Node): boolean {
  if (STEADY_GLOBAL.test(name) || STEADY_GLOBAL.test(`${name}.${memberName(accessOn(use)) ?? ""}`)) return true;
  const [outer, parent] = inContext(use);
  const [first] = parent?.type === "NewExpression" && parent.callee === outer ? parent.arguments : [];
  return name === "Date" && first !== undefined && first.type !== "SpreadElement";
}

/** Whether the code itself is proven to give the same results on each run. What it captures is judged on its own. */
export function isSteady({ free }: Unit, nodes: readonly Node[]): boolean {
  const globals = free.filter(({ origin }) => origin === "global");
  const callsStandardMethod = (callee: Node): boolean => {
    const root = calledName(callee)?.split(".")[0];
    if (callee.type !== "MemberExpression" || globals.some(({ name }) => name === root)) return true;
    const method = memberName(callee) ?? "";
    return HARMLESS_METHODS.has(method) || CHANGING_METHODS.has(method);
  };
  const callees = nodes.flatMap((node) => calleeOf(node) ?? []);
  return (
    globals.every(({ name, node }) => isSteadyUse(name, node)) &&
    callees.every((callee) => /^(Identifier|MemberExpression)$/.test(callee.type) && callsStandardMethod(callee))
  );
}
