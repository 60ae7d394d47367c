import { instrumentation } from "@hibana/closure/instrumentation";
import { parseFile } from "@hibana/closure/transform/captures";
import { Edits } from "@hibana/closure/transform/edits";
import { eraseTypes } from "@hibana/closure/transform/erase-types";
import { instrument } from "@hibana/closure/transform/instrument";
import { bindingsOf } from "@hibana/closure/transform/patterns";
import { childrenOf, isTypeOnly, loadParser, type Node, type NodeOf, parse } from "@hibana/closure/transform/syntax";

// One input is instrumented as a module in which earlier inputs' names are variables, so that closures capture them.
// It then runs as the body of a function, inside `with` an object that holds those names.

/** What compiled code is given. */
export interface CellHost {
  readonly meta: Pick<ImportMeta, "url" | "resolve">;
  /** Fails if the module lacks one of `names`. */
  load(specifier: string, options?: ImportCallOptions, names?: readonly string[]): Promise<unknown>;
  /** Hands over accessors for the names that the input declares. */
  declare(accessors: object): void;
}

/** The value is boxed, so that returning it awaits nothing. */
export type Cell = (scope: object) => (host: CellHost) => Promise<{ readonly value: unknown } | undefined>;

const HOST = "__cell";
const EARLIER = "__earlier";

export interface SyntaxFault {
  readonly message: string;
  /** Whether more lines could complete the input. */
  readonly isUnfinished: boolean;
}

function firstError(input: string): { readonly message: string; readonly start: number } | undefined {
  const [error] = loadParser().parseSync("input.ts", input, { sourceType: "module" }).errors;
  return error && { message: error.message, start: error.labels[0]?.start ?? 0 };
}

export function syntaxFault(input: string): SyntaxFault | undefined {
  const error = firstError(input);
  if (!error) return undefined;
  // Templates and comments may span lines. Otherwise, the parser ran out if it blames whatever is put after the end.
  const isUnfinished = error.message.startsWith("Unterminated")
    ? /^(`|\}|\/\*)/.test(input.slice(error.start))
    : (firstError(`${input}\n\\`)?.start ?? 0) > input.length;
  return { message: error.message, isUnfinished };
}

function boundNames(node: Node | null): string[] {
  switch (node?.type) {
    case "VariableDeclaration":
      return node.declarations.flatMap(({ id }) => bindingsOf(id).map((binding) => binding.node.name));
    case "FunctionDeclaration":
    case "ClassDeclaration":
    case "TSEnumDeclaration":
      return boundNames(node.id);
    case "ExportNamedDeclaration":
      return boundNames(node.declaration);
    case "ImportDeclaration":
      return node.specifiers.flatMap((specifier) => (isTypeOnly(specifier) ? [] : [specifier.local.name]));
    default:
      return node?.type === "Identifier" ? [node.name] : [];
  }
}

function lowerImport({ source, specifiers, attributes }: NodeOf<"ImportDeclaration">, text: string): string {
  const used = specifiers.filter((specifier) => !isTypeOnly(specifier));
  const names = used.flatMap((specifier) => {
    if (specifier.type === "ImportNamespaceSpecifier") return [];
    const imported = specifier.type === "ImportSpecifier" ? specifier.imported : { name: "default" };
    return [["name" in imported ? imported.name : imported.value, specifier.local.name]];
  });
  const options =
    attributes.length > 0 ? `{with:{${attributes.map(({ start, end }) => text.slice(start, end))}}}` : "void 0";
  const load = `await ${HOST}.load(${source.raw},${options},${JSON.stringify(names.map(([name]) => name))})`;
  const whole = used.find(({ type }) => type === "ImportNamespaceSpecifier");
  const members = names.map(([name, local]) => `${JSON.stringify(name)}:${local}`);
  return `const {${members}}=${whole ? `${load},${whole.local.name}=` : ""}${load};`;
}

function redirectImports(edits: Edits, node: Node): void {
  if (node.type === "ImportExpression") edits.replace(node.start, node.start + "import".length, `${HOST}.load`);
  if (node.type === "MetaProperty" && node.meta.name === "import") edits.replace(node.start, node.end, `${HOST}.meta`);
  for (const child of childrenOf(node)) redirectImports(edits, child);
}

/** Turns the instrumented module into a function's body, with every line where it was. */
function toBody(path: string, module: string): string {
  const program = parse(path, module)?.program as NodeOf<"Program">;
  const statements: Node[] = program.body;
  const edits = new Edits(module);
  const trailer = statements.findIndex((node) => boundNames(node)[0] === EARLIER);
  const last = statements.slice(0, trailer).findLast(({ type }) => type !== "EmptyStatement");
  const imports: string[] = [];
  if (last?.type === "ExpressionStatement" && !module.startsWith("__hibana.started", last.start)) {
    edits.insert(last.start, ";return {value:(");
    edits.insert(module[last.end - 1] === ";" ? last.end - 1 : last.end, ")}");
  }
  for (const [index, node] of statements.entries()) {
    if (node.type === "ImportDeclaration" && !isTypeOnly(node)) imports.push(lowerImport(node, module));
    if (index >= trailer || node.type === "ImportDeclaration") {
      edits.replace(node.start, node.end, ";");
      continue;
    }
    const inner = node.type === "ExportNamedDeclaration" && node.declaration ? node.declaration : node;
    if (inner.type.startsWith("Export")) throw new SyntaxError("The shell has nothing to export to.");
    if (inner !== node) edits.replace(node.start, inner.start);
    const unsupported = eraseTypes(edits, inner);
    if (unsupported) throw new SyntaxError(`The shell cannot run ${unsupported}. Put it in a file, and import that.`);
    redirectImports(edits, inner);
  }
  return imports.join("") + edits.apply();
}

/** Gives the text of a `Cell`. `isTaken` says whether the shell has a variable of that name. */
export function compile(path: string, input: string, isTaken: (name: string) => boolean): string {
  const parsed = parseFile(path, `${input}\n;export{}`);
  const statements = (parsed?.statements ?? []).filter((node) => !isTypeOnly(node));
  const declared = new Set(statements.flatMap(boundNames));
  const imported = statements.filter(({ type }) => type === "ImportDeclaration").flatMap(boundNames);
  // A name that nothing has yet may be declared by a later input.
  const free = (parsed?.references ?? []).flatMap(({ name, origin, node }) => {
    const isVariable = origin === "global" && node.type === "Identifier" && name !== "arguments";
    return isVariable && (isTaken(name) || !instrumentation.builtInGlobals.has(name)) ? [name] : [];
  });
  const trailer = `\n;var ${[`${EARLIER}=[${imported}]`, ...new Set(free)]};export{}`;
  const fromPackages = instrumentation.hasPackages ? free.filter((name) => name !== "sc") : [];
  const body = toBody(path, instrument(path, input + trailer, undefined, fromPackages));
  const accessors = Array.from(
    declared,
    (name) => `get ${name}(){return ${name}},set ${name}(${EARLIER}){${name}=${EARLIER}}`,
  );
  return `(function(){with(arguments[0])return async(${HOST})=>{"use strict";${HOST}.declare({${accessors}});${body}\n}})`;
}
