import type { ArrowFunctionExpression, Class, Function as FunctionNode } from "oxc-parser";
import type { Edits } from "./edits.ts";
import { afterDirectives, childrenOf, isTypeOnly, literalText, type Node, type NodeOf, TYPE_FIELDS } from "./syntax.ts";

const MODIFIERS = /\b(public|protected|private|readonly|override|abstract)\b/g;
const TRIVIA = /(?:\s|\/\/.*|\/\*[\s\S]*?\*\/)*/y;
const TERMINATED = /^((Expression|Return|Throw)Statement|VariableDeclaration|PropertyDefinition)$/;

/** The position of the first token at or after `position`. */
function nextToken({ source }: Edits, position: number): number {
  TRIVIA.lastIndex = position;
  TRIVIA.test(source);
  return TRIVIA.lastIndex;
}

function skip(edits: Edits, position: number, token: string): number {
  const next = nextToken(edits, position);
  return edits.source[next] === token ? next + 1 : position;
}

function eraseModifiers(edits: Edits, start: number, end: number): void {
  for (const match of edits.source.slice(start, end).matchAll(MODIFIERS)) {
    edits.replace(start + match.index, start + match.index + match[0].length);
  }
}

/** No line may break after `return` or before `=>`, so an arrow's parentheses widen to cover its types. */
function widenParentheses(edits: Edits, { typeParameters, returnType, params }: ArrowFunctionExpression): void {
  if (typeParameters) edits.replace(typeParameters.start, nextToken(edits, typeParameters.end) + 1, "(");
  if (!returnType) return;
  const last = params.at(-1);
  const closing = last ? nextToken(edits, skip(edits, last.end, ",")) : edits.source.lastIndexOf(")", returnType.start);
  edits.replace(closing, returnType.end);
  edits.insert(returnType.end, ")");
}

function eraseSignature(edits: Edits, node: FunctionNode): void {
  const first = node.params[0];
  if (first?.type === "Identifier" && first.name === "this") edits.replace(first.start, skip(edits, first.end, ","));
  const names = node.params.flatMap((param) => {
    if (param.type !== "TSParameterProperty") return [];
    const target = param.parameter.type === "AssignmentPattern" ? param.parameter.left : param.parameter;
    eraseModifiers(edits, param.start, target.start);
    return target.type === "Identifier" ? [target.name] : [];
  });
  if (names.length === 0 || !node.body) return;
  const superCall = node.body.body.find(
    (s) =>
      s.type === "ExpressionStatement" &&
      s.expression.type === "CallExpression" &&
      s.expression.callee.type === "Super",
  );
  const position = superCall?.end ?? afterDirectives(node.body.body, node.body.start + 1);
  edits.insert(position, names.map((name) => `;this.${name}=${name};`).join(""));
  const classBody = node.parent?.parent as Node;
  edits.insert(classBody.start + 1, names.map((name) => `${name};`).join(""));
}

function eraseClassHeader(edits: Edits, node: Class): void {
  if (node.abstract) eraseModifiers(edits, node.start, (node.id ?? node.body).start);
  const types = node.implements ?? [];
  if (types.length === 0) return;
  edits.replace(edits.source.lastIndexOf("implements", types[0].start - 1), types[types.length - 1].end);
}

function lowerEnum(edits: Edits, { id, body, start, end }: NodeOf<"TSEnumDeclaration">): void {
  edits.replace(start, body.start + 1, `let ${id.name}={};{let $last=-1;`);
  for (const member of body.members) {
    const name = member.id.type === "Identifier" ? member.id.name : undefined;
    const key = JSON.stringify(name ?? literalText(member.id));
    const assignment = `${name ? `const ${name}=` : ""}$last=${id.name}[${key}]=`;
    if (member.initializer) edits.replace(member.start, member.initializer.start, assignment);
    else edits.replace(member.start, member.end, `${assignment}$last+1`);
    edits.replace(member.end, skip(edits, member.end, ","), `;if(typeof $last!="string")${id.name}[$last]=${key};`);
  }
  edits.replace(end - 1, end, "}");
}

function eraseOwnSyntax(edits: Edits, node: Node): void {
  switch (node.type) {
    case "Identifier":
      if (node.optional || node.typeAnnotation) edits.replace(node.start + node.name.length, node.end);
      break;
    case "TSAsExpression":
    case "TSSatisfiesExpression":
    case "TSNonNullExpression":
      edits.replace(node.expression.end, node.end);
      break;
    case "TSTypeAssertion":
      edits.replace(node.start, node.expression.start);
      break;
    case "ArrowFunctionExpression":
      widenParentheses(edits, node);
      break;
    case "FunctionDeclaration":
    case "FunctionExpression":
      eraseSignature(edits, node);
      break;
    case "ClassDeclaration":
    case "ClassExpression":
      eraseClassHeader(edits, node);
      break;
    case "MethodDefinition":
    case "PropertyDefinition":
    case "AccessorProperty": {
      eraseModifiers(edits, node.start, node.key.start);
      const mark = nextToken(edits, node.computed ? skip(edits, node.key.end, "]") : node.key.end);
      if (node.optional || ("definite" in node && node.definite)) edits.replace(mark, mark + 1);
      break;
    }
    case "TSEnumDeclaration":
      lowerEnum(edits, node);
      break;
  }
}

/**
 * Blanks out the TypeScript within `node`, so that every line stays where it was. Returns the first piece of syntax
 * that only a full compiler could lower.
 */
export function eraseTypes(edits: Edits, node: Node): "JSX" | "a decorator" | undefined {
  if (node.type === "Decorator") return "a decorator";
  if (node.type.startsWith("JSX")) return "JSX";
  if (isTypeOnly(node)) {
    edits.replace(node.start, node.end, ";");
    return undefined;
  }
  for (const field of TYPE_FIELDS) {
    const type = Reflect.get(node, field) as Node | Node[] | null | undefined;
    if (type && !Array.isArray(type)) edits.replace(type.start, type.end);
  }
  let unsupported: ReturnType<typeof eraseTypes>;
  for (const child of childrenOf(node)) unsupported ??= eraseTypes(edits, child);
  eraseOwnSyntax(edits, node);
  // Without its types, a line that has no semicolon might run on into the next.
  const isLoopHead = node.parent?.type.startsWith("For") && Reflect.get(node.parent, "body") !== node;
  if (TERMINATED.test(node.type) && !isLoopHead && edits.source[node.end - 1] !== ";") edits.insert(node.end, ";");
  return unsupported;
}
