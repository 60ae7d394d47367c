import { type ParsedFile, parseFile } from "./captures.ts";
import { Edits } from "./edits.ts";
import { eraseTypes } from "./erase-types.ts";
import { childrenOf, isTypeOnly, type Node, type NodeOf } from "./syntax.ts";

function hasParameterProperties(node: Node): boolean {
  if (node.type !== "ClassDeclaration" && node.type !== "ClassExpression") return false;
  return node.body.body.some(
    (member) =>
      member.type === "MethodDefinition" && member.value.params.some(({ type }) => type === "TSParameterProperty"),
  );
}

function lowerWithin(edits: Edits, node: Node): void {
  if (isTypeOnly(node)) return;
  if (/^TS(EnumDeclaration|TypeAssertion)$/.test(node.type) || hasParameterProperties(node)) eraseTypes(edits, node);
  else for (const child of childrenOf(node)) lowerWithin(edits, child);
}

/** A name that is not used as a value may be a type, which its module does not export. The module still loads. */
function markUnused(edits: Edits, { specifiers }: NodeOf<"ImportDeclaration">, used: ReadonlySet<string>): void {
  for (const each of specifiers) {
    if (each.type === "ImportSpecifier" && !isTypeOnly(each) && !used.has(each.local.name))
      edits.insert(each.start, "type ");
  }
}

/** What a file exports, though no variable has its name, is an interface or a type. */
function markExportedTypes(edits: Edits, { references }: ParsedFile): void {
  for (const { node, origin } of references) {
    const statement = node.parent?.type === "ExportSpecifier" ? node.parent.parent : undefined;
    const isOwnExport = statement?.type === "ExportNamedDeclaration" && !statement.source;
    if (isOwnExport && origin === "global") edits.insert(node.start, "type ");
  }
}

/** Rewrites the TypeScript that is more than annotations, so that stripping types is enough. No line moves. */
export function lower(path: string, source: string): { source: string; hasModuleSyntax: boolean } {
  const parsed = parseFile(path, source);
  if (!parsed) return { source, hasModuleSyntax: false };
  const edits = new Edits(source);
  const used = new Set(parsed.references.map(({ name }) => name));
  for (const node of parsed.statements) {
    if (node.type === "ImportDeclaration" && !isTypeOnly(node)) markUnused(edits, node, used);
    else lowerWithin(edits, node);
  }
  markExportedTypes(edits, parsed);
  return { source: edits.apply(), hasModuleSyntax: parsed.hasModuleSyntax };
}
