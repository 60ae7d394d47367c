import { isBuiltin } from "node:module";
import { HOOKS } from "../instrumentation.ts";
import { Edits } from "./edits.ts";
import { childrenOf, type Node, parse } from "./syntax.ts";
import { dottedName } from "./usage.ts";

const LIBRARY = /^(effect\/Schema|@effect\/schema|zod|valibot|arktype|yup|joi|sury|superstruct)(\/|$)/;
/** Calls that give a function, and do nothing else. */
const ADAPTER =
  /^(promisify|callbackify|(decode|encode|validate)(Unknown)?(Sync|Option|Either|Promise)?|is|parser|safeParser)$/;
const WORTH_PARSING = /schema|\b(promisify|callbackify|zod|valibot|arktype|yup|joi|sury|superstruct)\b/i;
const FUNCTION = /Function|^ClassBody$/;

/** The node that a chain of calls and members goes on from. */
function innerOf(node: Node): Node | undefined {
  if (node.type === "CallExpression") return node.callee;
  if (node.type === "MemberExpression") return node.object;
  return node.type === "TSNonNullExpression" ? node.expression : undefined;
}

function rootOf(node: Node): string | undefined {
  const inner = innerOf(node);
  return inner ? rootOf(inner) : node.type === "Identifier" ? node.name : undefined;
}

/** Whether it would mean something else inside an arrow function. */
function suspends(node: Node): boolean {
  if (node.type === "AwaitExpression" || node.type === "YieldExpression") return true;
  return !FUNCTION.test(node.type) && childrenOf(node).some(suspends);
}

function importedNames(statements: readonly Node[]): Record<"builders" | "utilities" | "others", Set<string>> {
  const [builders, utilities, others] = [new Set<string>(), new Set<string>(), new Set<string>()];
  for (const node of statements) {
    if (node.type !== "ImportDeclaration") continue;
    const from = node.source.value;
    if (/^(node:)?util$/.test(from)) for (const { local } of node.specifiers) utilities.add(local.name);
    if (isBuiltin(from) || /^(bun:|@?hibana(\/|$))/.test(from)) continue;
    for (const specifier of node.specifiers) {
      const isSchema = "imported" in specifier && "name" in specifier.imported && specifier.imported.name === "Schema";
      (LIBRARY.test(from) || isSchema ? builders : others).add(specifier.local.name);
    }
  }
  return { builders, utilities, others };
}

/**
 * A schema, its decoder or a promisified function is made of a package's closures, which cannot be read. So each call that may build one becomes a function
 * that is run at once and remembered, and that threads run again. No line moves.
 */
export function rememberSchemas(path: string, source: string): string {
  const program = WORTH_PARSING.test(source) ? parse(path, source)?.program : undefined;
  if (!program) return source;
  const { builders, utilities, others } = importedNames(program.body);
  const libraries = new Set([...builders, ...utilities]);
  const edits = new Edits(source);
  function isAdapter(call: Node): boolean {
    const [root, ...members] = dottedName(innerOf(call) as Node)?.split(".") ?? [];
    return libraries.has(root) && ADAPTER.test(members.at(-1) ?? root);
  }
  function mayBuild(call: Node, parent: Node, inFunction: boolean): boolean {
    if (innerOf(parent) === call || /^(ChainExpression|Decorator|ExpressionStatement)$/.test(parent.type)) return false;
    if (parent.type === "Property" && "name" in parent.key && parent.key.name === "schema") return true;
    const root = rootOf(call) ?? "";
    return (
      isAdapter(call) || builders.has(root) || (others.has(root) && !inFunction && parent.type === "VariableDeclarator")
    );
  }
  function visit(node: Node, parent: Node, inFunction: boolean): void {
    const isWrapped = node.type === "CallExpression" && mayBuild(node, parent, inFunction) && !suspends(node);
    if (isWrapped) edits.insert(node.start, `globalThis.${HOOKS}.built(()=>`);
    for (const child of childrenOf(node)) visit(child, node, inFunction || FUNCTION.test(node.type));
    if (!isWrapped) return;
    edits.insert(node.end, isAdapter(node) ? ",true)" : ")");
    const name = parent.type === "VariableDeclarator" && parent.id.type === "Identifier" && parent.id.name;
    if (name && builders.has(rootOf(node) ?? "")) builders.add(name);
  }
  for (const statement of program.body) visit(statement, program, false);
  return edits.apply();
}
