import { Buffer } from "node:buffer";
import { SourceMap } from "node:module";
import { Edits } from "./edits.ts";
import { childrenOf, type Node, parse } from "./syntax.ts";

/** In two parts, or Bun would take it for the source map of the bundle that holds this module. */
const INLINE_MAP = ["\n//#", "sourceMappingURL=data:application/json;base64,"].join(" ");
const NO_BREAK_AFTER = /\b(yield|async|break|continue|using|accessor)\s*$/;

function allNodes(root: Node): Node[] {
  const nodes = [root];
  for (const node of nodes) for (const child of childrenOf(node)) nodes.push(child);
  return nodes.sort((a, b) => a.start - b.start);
}

/** The original line of each node, lowered where the compiler has moved code, so that they never decrease. */
function originalLines(code: string, nodes: readonly Node[], map: SourceMap): number[] {
  let line = 0;
  let lineStart = 0;
  const lines = nodes.map(({ start }) => {
    for (let end = code.indexOf("\n", lineStart); end !== -1 && end < start; end = code.indexOf("\n", lineStart)) {
      line++;
      lineStart = end + 1;
    }
    const entry = map.findEntry(line, start - lineStart);
    const isExact =
      "originalLine" in entry && entry.generatedLine === line && entry.generatedColumn === start - lineStart;
    return isExact ? entry.originalLine : Number.POSITIVE_INFINITY;
  });
  let least = Number.POSITIVE_INFINITY;
  for (let i = lines.length - 1; i >= 0; i--) {
    least = Math.min(least, lines[i]);
    lines[i] = Number.isFinite(lines[i]) ? least : 0;
  }
  return lines;
}

/**
 * Deno hands over TypeScript already compiled, with a source map. Neither a prologue's shifted columns nor a task's
 * stack would survive that map, so the code is laid out on its original lines instead.
 */
export function alignLines(path: string, compiled: string): string | undefined {
  const mapStart = compiled.lastIndexOf(INLINE_MAP);
  const code = compiled.slice(0, mapStart).replace(/^#!.*/, "");
  const parsed = mapStart === -1 ? undefined : parse(path, code, "js");
  if (parsed === undefined) return undefined;
  const map = new SourceMap(JSON.parse(Buffer.from(compiled.slice(mapStart + INLINE_MAP.length), "base64").toString()));
  const nodes = allNodes(parsed.program);
  const lines = originalLines(code, nodes, map);

  const characters = code.replace(/[\r\n]/g, " ").split("");
  for (const { start, end } of parsed.comments) characters.fill(" ", start, end);
  const hasText = (node: Node): boolean => node.type === "TemplateElement" || node.type === "Literal";
  for (const { start, end } of nodes.filter(hasText)) for (let i = start; i < end; i++) characters[i] = code[i];

  const edits = new Edits(characters.join(""));
  let line = 0;
  nodes.forEach((node, i) => {
    const mayBreak =
      node.type !== "TemplateElement" && !NO_BREAK_AFTER.test(code.slice(Math.max(0, node.start - 12), node.start));
    if (lines[i] > line && mayBreak) {
      edits.insert(node.start, "\n".repeat(lines[i] - line));
      line = lines[i];
    }
    if (hasText(node)) line += code.slice(node.start, node.end).split("\n").length - 1;
    if ((node.type === "ReturnStatement" || node.type === "ThrowStatement") && node.argument) {
      edits.insert(node.start + (node.type === "ReturnStatement" ? "return" : "throw").length, "(");
      edits.insert(edits.source[node.end - 1] === ";" ? node.end - 1 : node.end, ")");
    }
  });
  return edits.apply();
}

/** Adds a source map that takes each line to itself. Without one, Deno would apply the compiler's. */
export function withLineMap(code: string, url: string): string {
  const mappings = `AAAA${";AACA".repeat(code.split("\n").length - 1)}`;
  return (
    code +
    INLINE_MAP +
    Buffer.from(JSON.stringify({ version: 3, sources: [url], names: [], mappings })).toString("base64")
  );
}
