import { parseSync } from "oxc-parser";

const BLOCK = /^```(.*)\n([\s\S]*?)^```$|^<!-- (setup)\n([\s\S]*?)^-->$/gm;
const RESULT = /^ *\/\/ => (.*)/;

/** Prints where each result was checked, so that a check which never ran is noticed. */
const PRELUDE = `import { deepStrictEqual as $equal } from "node:assert/strict";
function $check(place, actual, expected) {
  console.log("checked " + place);
  $equal(actual, expected);
}`;
const CONTEXT = 'await using sc = await createContext({ master: "local[2]" });';

/** A page's fenced blocks and hidden set-up. */
export function blocksOf(page, text) {
  return Array.from(text.matchAll(BLOCK), (match) => {
    const [language, flag] = match[3] ? ["ts"] : match[1].split(" ");
    const line = text.slice(0, match.index).split("\n").length + 1;
    const file = flag?.match(/^file=(.+)/)?.[1];
    return {
      page,
      line,
      language,
      flag,
      code: match[2] ?? match[4],
      file,
      runs: language === "ts" && flag === undefined,
    };
  });
}

function statementsOf({ page, line, code }) {
  const { program, errors } = parseSync("block.ts", code);
  if (errors.length > 0) throw new Error(`The block at ${page}:${line} does not parse: ${errors[0].message}`);
  return program.body;
}

/** One import for each name, so that those which blocks repeat can be merged. */
function importsIn({ specifiers, source, importKind }, code) {
  if (specifiers.length === 0) return [`import ${source.raw};`];
  return specifiers
    .filter((specifier) => importKind !== "type" && !isType(specifier))
    .map(({ type, start, end }) => {
      const text = code.slice(start, end);
      return `import ${type === "ImportSpecifier" ? `{ ${text} }` : text} from ${source.raw};`;
    });
}

/** The `[module, name]` of each value that a block imports from Hibana. */
export function hibanaImportsOf(block) {
  return statementsOf(block)
    .filter(({ type, source }) => type === "ImportDeclaration" && /^hibana($|\/(?!preload))/.test(source.value))
    .flatMap((statement) => statement.specifiers.map((specifier) => ({ statement, specifier })))
    .filter(({ statement, specifier }) => specifier.imported && ![statement, specifier].some(isType))
    .map(({ statement, specifier }) => [statement.source.value, specifier.imported.name]);
}

function isType(node) {
  return node.importKind === "type";
}

/** Joins blocks into one script. Each opens a scope inside the one before, so it may declare a name again. */
export function scriptOf(blocks) {
  const imports = new Set(['import { createContext } from "hibana";']);
  const places = [];
  const bodies = blocks.map((block) => {
    const { page, line, code } = block;
    const lines = statementsOf(block).flatMap((statement) => {
      if (statement.type === "ImportDeclaration") {
        for (const text of importsIn(statement, code)) imports.add(text);
        return [];
      }
      const { start, end } = statement.type === "ExportNamedDeclaration" ? statement.declaration : statement;
      const expected = RESULT.exec(code.slice(end))?.[1];
      if (expected === undefined || !statement.expression) return code.slice(start, end);
      const place = `${page}:${line + code.slice(0, end).split("\n").length - 1}`;
      places.push(place);
      return `$check("${place}", ${code.slice(start, statement.expression.end)}, ${expected}\n);`;
    });
    return lines.join("\n");
  });
  const shown = blocks.reduce((count, { code }) => count + code.split("// =>").length - 1, 0);
  if (shown !== places.length) throw new Error(`In ${blocks[0].page}, a "// =>" follows no top-level expression`);
  const first = bodies.find((body) => /\bsc\b/.test(body));
  const context = first === undefined || /\bsc = /.test(first) ? "" : CONTEXT;
  const scopes = bodies.reduceRight((inner, body) => `{\n${body}\n${inner}}`, "");
  return { script: [PRELUDE, ...imports, context, scopes].join("\n"), places };
}
