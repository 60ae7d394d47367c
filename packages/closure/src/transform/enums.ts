import { HOOKS } from "../instrumentation.ts";
import type { ParsedFile } from "./captures.ts";
import type { Edits } from "./edits.ts";
import { SEARCHES } from "./identity.ts";
import { bindingsOf } from "./patterns.ts";
import type { Node } from "./syntax.ts";
import { accessOn, calledName, inContext, isCalled, memberName } from "./usage.ts";

const CAPITALISED = /^\p{Lu}/u;

const isLiteral = (node: Node): boolean => node.type === "Literal" || calledName(node) === "undefined";

/** Whether the value, or the members of the list that it is, are told from others by identity. */
function isCompared(node: Node, isList = false): boolean {
  const [outer, parent] = inContext(node);
  const method = memberName(accessOn(node)) ?? "";
  if (isList && (SEARCHES.includes(method) || /^(some|find|findIndex)$/.test(method))) return true;
  switch (parent?.type) {
    case "BinaryExpression":
      return /^[=!]==?$/.test(parent.operator) && !isLiteral(parent.left === outer ? parent.right : parent.left);
    case "SwitchCase":
      return true;
    case "ArrayExpression":
      return isCompared(parent, true);
    case "NewExpression":
      return isList && /^(Set|Map)$/.test(calledName(parent.callee) ?? "");
    case "CallExpression":
      return !isCalled(node) && ["is", ...SEARCHES].includes(calledName(parent.callee)?.split(".").at(-1) ?? "");
    default:
      return false;
  }
}

/** As in `x === Color.Red`, `case colors.RED` and `Object.values(Color).includes(x)`. */
function isUsedAsEnum(name: string, use: Node): boolean {
  const access = accessOn(use);
  if (access) return (CAPITALISED.test(name) || CAPITALISED.test(memberName(access) ?? "")) && isCompared(access);
  const [, call] = inContext(use);
  const isListed = call?.type === "CallExpression" && calledName(call.callee) === "Object.values";
  return isListed && CAPITALISED.test(name) && isCompared(call, true);
}

function declares(statement: Node, name: string): boolean {
  if (statement.type === "ImportDeclaration") return statement.specifiers.some(({ local }) => local.name === name);
  const node = statement.type === "ExportNamedDeclaration" ? statement.declaration : statement;
  if (node?.type !== "VariableDeclaration" || node.kind !== "const") return false;
  return node.declarations.some(({ id }) => bindingsOf(id).some((binding) => binding.node.name === name));
}

function declarationOf(name: string, { parent }: Node): Node | undefined {
  const statements: readonly Node[] =
    parent?.type === "Program" || parent?.type === "BlockStatement" ? parent.body : [];
  return (
    statements.find((statement) => declares(statement, name)) ?? (parent ? declarationOf(name, parent) : undefined)
  );
}

/** Tells the runtime of the objects that the file compares by identity, or whose members it does, before any record can hold one. */
export function noteEnums(edits: Edits, { references }: ParsedFile, fileId: number): void {
  const noted = new Set<string>();
  for (const { name, node, origin } of references) {
    const isMarker = CAPITALISED.test(name) && !accessOn(node) && isCompared(node);
    const declaration = origin !== "global" && (isMarker || isUsedAsEnum(name, node)) && declarationOf(name, node);
    const site = declaration && `${name} ${fileId},${declaration.start}${isMarker ? " marker" : ""}`;
    if (!site || noted.has(site)) continue;
    noted.add(site);
    edits.insert(declaration.start, `;if(typeof ${HOOKS}=="object")${HOOKS}.enums.set("${site}",()=>${name});`);
  }
}
