import { pathToFileURL } from "node:url";
import { HOOKS, instrumentation, type UserFile } from "../instrumentation.ts";
import { isUserModule, USER_SCRIPT } from "../locations.ts";
import { capturesOf, isClassNode, type ParsedFile, parseFile } from "./captures.ts";
import { calleeOf } from "./changes.ts";
import { Edits } from "./edits.ts";
import { noteEnums } from "./enums.ts";
import { keepCallSites } from "./keep-frame.ts";
import { rememberSchemas } from "./schemas.ts";
import type { Unit } from "./scopes.ts";
import { watchSetup } from "./setup.ts";
import { afterDirectives, isTypeOnly, literalText, requiredSpecifier } from "./syntax.ts";
import { accessOn, dottedName, memberName } from "./usage.ts";

// What is added to a function must also run where there is no runtime, since programs send `fn.toString()` elsewhere.
const HAS_RUNTIME = `typeof ${HOOKS}=="object"`;
const OPTIONAL_HOOKS = `globalThis.${HOOKS}?`;

function addPrologue(edits: Edits, unit: Unit, id: string): void {
  const { slots, keys } = capturesOf(unit);
  const texts = [...slots.map((slot) => (slot.load ? "0" : slot.text)), ...keys.map(dottedName)];
  const thunks = `[${texts.map((text) => `()=>${text}`).join(",")}]`;
  const { node } = unit;
  const isProbed = `${HAS_RUNTIME}&&${HOOKS}.probing`;
  const report = `${HOOKS}.report(${id},${thunks})`;
  if (isClassNode(node)) {
    edits.insert(node.body.start + 1, `static{if(${HAS_RUNTIME})${HOOKS}.defined(this,${id},${thunks})}`);
  } else if (node.body?.type === "BlockStatement") {
    edits.insert(afterDirectives(node.body.body, node.body.start + 1), `;if(${isProbed})return ${report};`);
  } else if (node.body) {
    edits.insert(node.body.start, `${isProbed}?${report}:`);
  }
}

function mayTravelByReference(specifier: string, file: UserFile): boolean {
  return !/^\.{0,2}\//.test(specifier) || !isUserModule(new URL(specifier, pathToFileURL(file.path)).href);
}

/** The modules that the file certainly loads. TypeScript drops an import that is used only for its types. */
function loadedSpecifiers({ statements, references }: ParsedFile): string[] {
  const used = new Set(references.filter(({ origin }) => origin === "import").map(({ name }) => name));
  return statements.flatMap((node) => {
    if (!("attributes" in node) || !("source" in node) || !node.source || node.attributes.length > 0) return [];
    const isLoaded =
      node.type === "ImportDeclaration"
        ? node.specifiers.some(({ local }) => used.has(local.name))
        : node.type === "ExportAllDeclaration" || node.specifiers.some((specifier) => !isTypeOnly(specifier));
    return isLoaded && !isTypeOnly(node) ? [node.source.value] : [];
  });
}

/** Tells the runtime about the namespaces of the file's imports, so that their exports can be recognised. */
function addHeader(edits: Edits, parsed: ParsedFile, fileId: number): void {
  const specifiers = loadedSpecifiers(parsed).filter((name) =>
    mayTravelByReference(name, instrumentation.files[fileId]),
  );
  const imports = specifiers.map((specifier, i) => [JSON.stringify(specifier), `${HOOKS}${i}`]);
  // Vitest makes another namespace for each import of a module.
  const named = parsed.statements.flatMap((node) => {
    if (node.type !== "ImportDeclaration" || isTypeOnly(node) || !specifiers.includes(node.source.value)) return [];
    const whole = node.specifiers.find(({ type }) => type === "ImportNamespaceSpecifier");
    return whole && node.attributes.length === 0 ? [[node.source.raw, whole.local.name]] : [];
  });
  const pairs = [...imports, ...named].map((pair) => `[${pair}]`);
  const position = afterDirectives(
    parsed.statements,
    edits.source.startsWith("#!") ? edits.source.indexOf("\n") + 1 : -1,
  );
  const first = parsed.statements[0];
  const start =
    "declaration" in first && first.declaration && "decorators" in first.declaration
      ? first.declaration.decorators?.[0]?.start
      : undefined;
  edits.insert(
    Math.max(position, Math.min(start ?? first.start, first.start)),
    `;${HOOKS}.started(${fileId},(s)=>import.meta.resolve(s),[${pairs}]);`,
  );
  edits.insert(edits.source.length, `\n;${imports.map(([from, name]) => `import*as ${name} from${from};`).join("")}`);
}

function noteLoads(edits: Edits, parsed: ParsedFile, fileId: number): void {
  const file = instrumentation.files[fileId];
  for (const call of parsed.calls) {
    const specifier = requiredSpecifier(call);
    if (specifier !== undefined && mayTravelByReference(specifier, file))
      instrumentation.requires.add({ file, specifier });
  }
  for (const { node } of parsed.references) {
    const specifier = node.type === "ImportExpression" && !node.options ? literalText(node.source) : undefined;
    if (specifier === undefined || !mayTravelByReference(specifier, file)) continue;
    // Vitest reads the module's name out of `vi.mock(import("name"))`.
    if (node.parent?.type === "CallExpression" && dottedName(node.parent.callee)?.startsWith("vi.")) continue;
    edits.insert(node.end, `.then((m)=>(${OPTIONAL_HOOKS}.imported(${fileId},${JSON.stringify(specifier)},m),m))`);
  }
}

/** Lets a script that is imported as text go round the transform. */
function keepTextImports(edits: Edits, { statements }: ParsedFile, query: string): void {
  for (const node of statements) {
    if (node.type !== "ImportDeclaration" || !USER_SCRIPT.test(node.source.value)) continue;
    if (node.attributes.some(({ value }) => value.value === "text" || value.value === "file"))
      edits.insert(node.source.end - 1, query);
  }
}

function noteBindings(edits: Edits, parsed: ParsedFile): void {
  for (const call of parsed.calls) {
    if (call.type !== "CallExpression" || call.callee.type !== "MemberExpression") continue;
    const { object } = call.callee;
    if (memberName(call.callee) !== "bind" || object.type === "Super") continue;
    if (edits.source.slice(call.start, call.callee.end + 2).includes("?.")) continue;
    // It starts with a name, not a parenthesis, lest it continue a line that has no semicolon.
    edits.insert(object.start, `globalThis.Object(${OPTIONAL_HOOKS}.binder??globalThis.Object)(`);
    edits.insert(object.end, ")");
  }
}

function noteFormatters(edits: Edits, { references }: ParsedFile): void {
  for (const { name, node, origin } of references) {
    const type = name === "Intl" && origin === "global" ? accessOn(node) : undefined;
    if (!type?.parent || !/Format$/.test(memberName(type) ?? "") || calleeOf(type.parent) !== type) continue;
    const [open, close] = type.parent.type === "NewExpression" ? ["(", ")"] : ["", ""];
    edits.insert(type.start, `${open}globalThis.Object(${OPTIONAL_HOOKS}.formatter??globalThis.Object)(`);
    edits.insert(type.end, `)${close}`);
  }
}

/** Generated code may nest further than the stack allows, and must still load. */
function parseUnlessTooDeep(path: string, source: string): ParsedFile | undefined {
  try {
    return parseFile(path, source);
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

/**
 * Gives each function a prologue that, only while it is probed, reports thunks for its free variables. No line moves,
 * and the program means what it meant. `outerNames` are variables that may hold anything that was imported elsewhere.
 */
export function instrumentInPasses(
  path: string,
  original: string,
  textQuery?: string,
  outerNames: readonly string[] = [],
): readonly Edits[] {
  const recipes = rememberSchemas(path, original, outerNames);
  const source = recipes.apply();
  const parsed = parseUnlessTooDeep(path, source);
  if (parsed === undefined) return [recipes];
  const fileId = instrumentation.nextId++;
  instrumentation.files[fileId] = { path, source };
  const edits = new Edits(source);
  const closeBodies = keepCallSites(edits, parsed.units);
  parsed.units.forEach((unit, index) => {
    addPrologue(edits, unit, `${fileId},${index}`);
  });
  const shadowsGlobalThis = parsed.references.some(({ name, origin }) => name === "globalThis" && origin !== "global");
  if (!shadowsGlobalThis) noteLoads(edits, parsed, fileId);
  if (parsed.hasModuleSyntax) addHeader(edits, parsed, fileId);
  if (!shadowsGlobalThis) noteBindings(edits, parsed);
  if (textQuery) keepTextImports(edits, parsed, textQuery);
  if (!shadowsGlobalThis) noteFormatters(edits, parsed);
  noteEnums(edits, parsed, fileId);
  watchSetup(edits, parsed, fileId, outerNames);
  closeBodies();
  return [recipes, edits];
}

export function instrument(...args: Parameters<typeof instrumentInPasses>): string {
  const passes = instrumentInPasses(...args);
  return passes[passes.length - 1].apply();
}
