import { cached } from "@hibana/runtime";
import { textOf } from "../instrumentation.ts";
import { parseFile } from "../transform/captures.ts";
import { CHANGING_METHODS, calleeOf, HARMLESS_METHODS, isHarmlessGlobal, nodesIn } from "../transform/changes.ts";
import type { Node } from "../transform/syntax.ts";
import { accessOn, calledName, isAssigned, isCalled, memberName } from "../transform/usage.ts";

/** What a package's function does, going by its own text. */
export interface Conduct {
  /** Whether it stores a value in a variable of its module, which nothing outside can see. */
  readonly setsVariable: boolean;
  /** Whether it stores one in an object of its module. */
  readonly setsMember: boolean;
  /** Whether it numbers its calls in a variable of its module, and mixes in nothing that differs between threads. */
  readonly counts: boolean;
  /** Whether it calls nothing but standard functions on data. */
  readonly isSelfContained: boolean;
}

const UNKNOWN: Conduct = { setsVariable: false, setsMember: false, counts: false, isSelfContained: false };
const STANDARD_CALL = /^Object\.\w+$/;
const conducts = new WeakMap<object, Conduct>();

/** Counting, as with `++` and `+=`, is bookkeeping rather than configuration. */
function isStored(use: Node): boolean {
  return isAssigned(use) && use.parent?.type === "AssignmentExpression" && use.parent.operator === "=";
}

function isCounted({ parent }: Node): boolean {
  return parent?.type === "UpdateExpression" && parent.parent?.type !== "ExpressionStatement";
}

function storesMember(use: Node): boolean {
  const { parent } = use;
  if (parent?.type === "CallExpression")
    return calledName(parent.callee) === "Object.assign" && parent.arguments[0] === use;
  const access = accessOn(use);
  if (!access) return false;
  return isCalled(access) ? memberName(access) === "set" : isStored(access) || storesMember(access);
}

/** As in `if (!client) client = connect()`, which each thread does for itself. */
function isTestedForAbsence({ parent }: Node): boolean {
  if (parent?.type === "UnaryExpression") return parent.operator === "!";
  const other = parent?.type === "BinaryExpression" ? parent.right : undefined;
  return other !== undefined && (calledName(other) === "undefined" || ("raw" in other && other.raw === "null"));
}

function read(fn: object): Conduct {
  const text = textOf(fn);
  const unit = (parseFile("package.js", `(${text})`) ?? parseFile("package.js", `({${text}})`))?.units[0];
  if (!unit) return UNKNOWN;
  const lazy = new Set(unit.free.filter(({ node }) => isTestedForAbsence(node)).map(({ name }) => name));
  const uses = unit.free.filter(({ name }) => !lazy.has(name)).map(({ node }) => node);
  const free = new Set(unit.free.map(({ name }) => name));
  const isStandard = (callee: Node): boolean => {
    const name = calledName(callee) ?? "";
    if (isHarmlessGlobal(name) || STANDARD_CALL.test(name)) return true;
    const method = (callee.type === "MemberExpression" && memberName(callee)) || "";
    // An object of the module may be a client, whose `get` and `delete` are requests.
    if (free.has(name.split(".")[0]) || name === "") return /^(push|set)$/.test(method) && free.has(name.split(".")[0]);
    return HARMLESS_METHODS.has(method) || CHANGING_METHODS.has(method);
  };
  return {
    setsVariable: uses.some(isStored),
    setsMember: uses.some(storesMember),
    counts: uses.some(isCounted) && !/random|Date|\bnow\b/i.test(text),
    isSelfContained: nodesIn(unit.node)
      .flatMap((node) => calleeOf(node) ?? [])
      .every(isStandard),
  };
}

export function conductOf(fn: object): Conduct {
  return cached(conducts, fn, read);
}
