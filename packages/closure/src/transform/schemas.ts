import { HOOKS } from "../instrumentation.ts";
import { Edits } from "./edits.ts";
import { bindingsOf } from "./patterns.ts";
import { isOwnOrBuiltIn } from "./setup.ts";
import { childrenOf, literalText, type Node, type NodeOf, parse, requiredSpecifier } from "./syntax.ts";
import { dottedName, isRecipeCall, memberName } from "./usage.ts";

const LIBRARY = /^(effect\/Schema|@effect\/schema|zod|valibot|arktype|yup|joi|sury|superstruct)(\/|$)/;
/** Calls that give a function, and do nothing else. */
const ADAPTER =
  /^(promisify|callbackify|(decode|encode|validate)(Unknown)?(Sync|Option|Either|Promise)?|is|parser|safeParser)$/;
/** Methods that make one schema from another, whose origin the code may not show. */
const DERIVING = new Set(
  `extend safeExtend merge pick omit partial deepPartial required keyof strict strip passthrough loose catchall optional
  nullable nullish nonoptional array or and default prefault refine superRefine check transform overwrite pipe brand
  readonly describe meta unwrap exclude extract min max length nonempty int positive nonnegative gt gte lt lte regex email
  uuid url annotations shape narrow`.split(/\s+/),
);
const WORTH_PARSING =
  /schema|\b(promisify|callbackify|zod|valibot|arktype|yup|joi|sury|superstruct)\b|\.(extend|merge|pick|omit|partial|required|strict|optional|nullable|array|default|refine|superRefine|transform)\(/i;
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

/** The specifier in `require("…").z` or `await import("…")`. */
function loadedBy(node: Node | null): string | undefined {
  if (node?.type === "ImportExpression") return literalText(node.source);
  if (node?.type === "AwaitExpression") return loadedBy(node.argument);
  return node?.type === "MemberExpression" ? loadedBy(node.object) : requiredSpecifier(node);
}

function derives(node: Node | undefined): boolean {
  if (node?.type !== "CallExpression" || node.callee.type !== "MemberExpression") return false;
  return DERIVING.has(memberName(node.callee) ?? "") || derives(node.callee.object);
}

/** Threads have no use for recipes, so a function's own text goes without the code that keeps them. */
export function forgetSchemas(edits: Edits, nodes: readonly Node[]): void {
  for (const node of nodes.filter(isRecipeCall)) {
    const { body } = node.arguments[0] as NodeOf<"ArrowFunctionExpression">;
    if (body) edits.remove(node.start, body.start);
    if (body) edits.remove(body.end, node.end);
  }
}

function importedNames(statements: readonly Node[]): Record<"builders" | "utilities" | "others", Set<string>> {
  const [builders, utilities, others] = [new Set<string>(), new Set<string>(), new Set<string>()];
  for (const node of statements) {
    for (const { id, init } of node.type === "VariableDeclaration" ? node.declarations : []) {
      if (LIBRARY.test(loadedBy(init) ?? "")) for (const binding of bindingsOf(id)) builders.add(binding.node.name);
    }
    if (node.type !== "ImportDeclaration") continue;
    const from = node.source.value;
    if (/^(node:)?util$/.test(from)) for (const { local } of node.specifiers) utilities.add(local.name);
    if (isOwnOrBuiltIn(from)) continue;
    for (const specifier of node.specifiers) {
      const isSchema = "imported" in specifier && "name" in specifier.imported && specifier.imported.name === "Schema";
      (LIBRARY.test(from) || isSchema ? builders : others).add(specifier.local.name);
    }
  }
  return { builders, utilities, others };
}

/**
 * A schema, its decoder or a promisified function is made of a package's closures, which cannot be read. So each call
 * that may build one becomes a function that is run at once and remembered, and that threads run again. No line moves.
 */
export function rememberSchemas(path: string, source: string, outerNames: readonly string[]): Edits {
  const program = outerNames.length > 0 || WORTH_PARSING.test(source) ? parse(path, source)?.program : undefined;
  const edits = new Edits(source);
  if (!program) return edits;
  const { builders, utilities, others } = importedNames(program.body);
  for (const name of outerNames) builders.add(name);
  const libraries = new Set([...builders, ...utilities]);
  function isAdapter(call: Node): boolean {
    const [root, ...members] = dottedName(innerOf(call) as Node)?.split(".") ?? [];
    return libraries.has(root) && ADAPTER.test(members.at(-1) ?? root);
  }
  /** As in `z.config(z.locales.fr())`. */
  function isOption(call: Node, parent: Node): boolean {
    const isConfigured = parent.type === "CallExpression" && /\.(config|set\w+)$/.test(dottedName(parent.callee) ?? "");
    return isConfigured && libraries.has(rootOf(call) ?? "") && libraries.has(rootOf(parent) ?? "");
  }
  function mayBuild(call: Node, parent: Node, inFunction: boolean): boolean {
    if (innerOf(parent) === call || /^(ChainExpression|Decorator|ExpressionStatement)$/.test(parent.type)) return false;
    if (parent.type === "Property" && "name" in parent.key && parent.key.name === "schema") return true;
    const root = rootOf(call) ?? "";
    return (
      (root !== "Math" && derives(call)) ||
      isAdapter(call) ||
      builders.has(root) ||
      (others.has(root) && !inFunction && parent.type === "VariableDeclarator")
    );
  }
  function visit(node: Node, parent: Node, inFunction: boolean): void {
    const isWrapped = node.type === "CallExpression" && mayBuild(node, parent, inFunction) && !suspends(node);
    if (isWrapped) edits.insert(node.start, `globalThis.${HOOKS}.built(()=>`);
    for (const child of childrenOf(node)) visit(child, node, inFunction || FUNCTION.test(node.type));
    if (!isWrapped) return;
    edits.insert(node.end, isAdapter(node) || isOption(node, parent) ? ",true)" : ")");
    const name = parent.type === "VariableDeclarator" && parent.id.type === "Identifier" && parent.id.name;
    if (name && builders.has(rootOf(node) ?? "")) builders.add(name);
  }
  for (const statement of program.body) visit(statement, program, false);
  return edits;
}
