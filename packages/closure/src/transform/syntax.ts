import type { Node, ParseResult, ParserOptions } from "oxc-parser";
import { require } from "../modules.ts";

export type { Node };
export type NodeOf<Type extends string> = Node & { type: Type };

let parser: typeof import("oxc-parser") | undefined;

export function loadParser(): typeof import("oxc-parser") {
  parser ??= require("oxc-parser") as typeof import("oxc-parser");
  return parser;
}

/** Nothing if the text has a syntax error, which the runtime will report in its own words. */
export function parse(path: string, source: string, lang?: ParserOptions["lang"]): ParseResult | undefined {
  for (const sourceType of ["unambiguous", "commonjs"] as const) {
    const result = loadParser().parseSync(path, source, { lang, sourceType });
    if (result.errors.length === 0) return result;
  }
  return undefined;
}

export const TYPE_FIELDS: ReadonlySet<string> = new Set([
  "typeAnnotation",
  "typeParameters",
  "typeArguments",
  "superTypeArguments",
  "returnType",
  "implements",
]);

const TYPE_DECLARATIONS = new Set([
  "TSInterfaceDeclaration",
  "TSTypeAliasDeclaration",
  "TSDeclareFunction",
  "TSIndexSignature",
  "TSAbstractMethodDefinition",
  "TSAbstractPropertyDefinition",
  "TSAbstractAccessorProperty",
]);

/** Whether a statement or class member leaves nothing behind in JavaScript. */
export function isTypeOnly(node: Node): boolean {
  if (node.type === "MethodDefinition") return node.value.body === null;
  if (("importKind" in node && node.importKind === "type") || ("exportKind" in node && node.exportKind === "type")) {
    return true;
  }
  return TYPE_DECLARATIONS.has(node.type) || ("declare" in node && node.declare === true);
}

/** A node's children in source order, without types. Gives each its `parent`. */
export function childrenOf(node: Node): Node[] {
  const children: Node[] = [];
  for (const field of loadParser().visitorKeys[node.type]) {
    if (TYPE_FIELDS.has(field)) continue;
    const value = Reflect.get(node, field) as Node | (Node | null)[] | null | undefined;
    for (const child of Array.isArray(value) ? value : [value]) {
      if (!child) continue;
      child.parent = node;
      children.push(child);
    }
  }
  return children;
}

/** The text of a string literal, or of a template with no substitutions. */
export function literalText(node: Node | undefined): string | undefined {
  if (node?.type === "TemplateLiteral" && node.expressions.length === 0)
    return node.quasis[0].value.cooked ?? undefined;
  return node?.type === "Literal" && typeof node.value === "string" ? node.value : undefined;
}

/** The specifier of `require("…")`. */
export function requiredSpecifier(node: Node | null | undefined): string | undefined {
  const isRequire =
    node?.type === "CallExpression" && node.callee.type === "Identifier" && node.callee.name === "require";
  return isRequire ? literalText(node.arguments[0]) : undefined;
}

/** Where code may be added at the top of a body, which is after directives such as "use strict". */
export function afterDirectives(statements: readonly Node[], start: number): number {
  return statements.findLast((statement) => "directive" in statement && statement.directive != null)?.end ?? start;
}
