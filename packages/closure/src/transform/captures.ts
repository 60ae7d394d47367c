import type { Class } from "oxc-parser";
import { ANY_GLOBAL, COMPUTED_SETTING } from "../globals.ts";
import { findScopes, type Reference, type Scopes, type Unit } from "./scopes.ts";
import { isTypeOnly, literalText, type Node, parse, requiredSpecifier } from "./syntax.ts";
import { accessOn, destructuredNames, dottedName, inContext, isAssigned, isCalled, memberName } from "./usage.ts";

/** An expression that a unit's prologue reads on the driver, with the places where the unit uses it. */
export interface Slot {
  readonly text: string;
  readonly uses: Node[];
  readonly load?: { readonly specifier: string; readonly how: "import" | "require" };
  readonly mayBeUndeclared?: boolean;
  /** The names that the unit takes out of `process.env` with a pattern. */
  readonly settings?: readonly string[];
}

export interface CaptureObstacle {
  readonly variable: string;
  readonly what: string;
  readonly remedy: string;
}

export interface UnitCaptures {
  readonly slots: readonly Slot[];
  /** The computed keys of a class, which must be known before it is created. */
  readonly keys: readonly Node[];
  readonly globals: readonly string[];
  readonly obstacle: CaptureObstacle | undefined;
}

export interface ParsedFile extends Scopes {
  readonly statements: readonly Node[];
  readonly hasModuleSyntax: boolean;
}

const COMMONJS_NAMES = new Set(["require", "module", "exports", "__dirname", "__filename"]);
const COMMAND_LINES = new Set(["process.argv", "Bun.argv", "Deno.args"]);
const GLOBAL_OBJECTS = new Set(["globalThis", "global", "self", "window"]);
const USE_A_CONST = "Copy what you need into a const outside the callback, and use that.";

export function parseFile(path: string, source: string): ParsedFile | undefined {
  const parsed = parse(path, source) ?? (/\.[cm]?js$/.test(path) ? parse(path, source, "jsx") : undefined);
  if (parsed === undefined) return undefined;
  const { hasModuleSyntax } = parsed.module;
  const isCommonJs =
    /\.c[jt]s$/.test(path) || (!hasModuleSyntax && /\b(require\(|module\.exports|exports\.)/.test(source));
  const { units, references, calls } = findScopes(parsed.program, !isCommonJs);
  return { units, references, calls, statements: parsed.program.body, hasModuleSyntax: hasModuleSyntax && !isCommonJs };
}

function loadSlot(node: Node, specifier: string | undefined, how: "import" | "require"): Slot | CaptureObstacle {
  if (specifier !== undefined)
    return { text: `${how}(${JSON.stringify(specifier)})`, uses: [node], load: { specifier, how } };
  return { variable: how, what: "given a computed name", remedy: "Import the module at the top of the file." };
}

/** What differs between the driver and a thread, though it looks global. */
function environmentSlot({ name, node }: Reference): Slot | undefined {
  const access = accessOn(node);
  const text = `${name}.${memberName(access)}`;
  if (!access || memberName(access) === undefined || isCalled(access) || isAssigned(access)) return undefined;
  if (name === "import.meta" || COMMAND_LINES.has(text)) return { text, uses: [access] };
  return text === "process.env" ? settingsSlot(access) : undefined;
}

function isName(text: string | undefined): text is string {
  return /^[A-Za-z_]\w*$/.test(text ?? "");
}

function settingsSlot(env: Node): Slot | undefined {
  const settings = destructuredNames(env);
  if (settings?.every(isName)) return { text: `process.env/*${settings}*/`, uses: [env], settings };
  const access = accessOn(env);
  if (!access || isAssigned(access) || isCalled(access)) return undefined;
  const name = memberName(access) ?? literalText(access.property);
  return isName(name) ? { text: `process.env.${name}`, uses: [access] } : { text: COMPUTED_SETTING, uses: [env] };
}

/** For `globalThis.a`, `global["a"]`, `const { a } = self` and `"a" in globalThis`, "a". */
function globalsReadThrough(node: Node): string[] {
  const [, parent] = inContext(node);
  const access = accessOn(node);
  if (parent?.type === "UnaryExpression") return [];
  if (parent?.type === "BinaryExpression" && parent.operator !== "in") return [];
  const key =
    parent?.type === "BinaryExpression"
      ? parent.left
      : parent?.type === "CallExpression"
        ? parent.arguments[1]
        : access?.property;
  const names = destructuredNames(node) ?? [memberName(access) ?? literalText(key)];
  return names.map((name) => name ?? ANY_GLOBAL);
}

/** What a free reference needs: a slot, nothing but globals of these names, or nothing at all. */
function classify(reference: Reference, unit: Unit): Slot | CaptureObstacle | string[] | undefined {
  const { name, node, origin } = reference;
  const access = name.startsWith("#") && node.parent?.type === "MemberExpression" ? node.parent : accessOn(node);
  const isThisPrivate = access?.object.type === "ThisExpression" && access.property.type === "PrivateIdentifier";
  if (isThisPrivate && !isCalled(access) && unit.node.type === "ArrowFunctionExpression") {
    const privateName = `#${(access.property as { name: string }).name}`;
    const isFree = (other: string): boolean =>
      unit.free.some((use) => use.name === other && use.node.parent === access);
    if (isFree("this") && isFree(privateName))
      return name === "this" ? undefined : { text: `this.${name}`, uses: [access] };
  }
  if (node.type === "ImportExpression") return loadSlot(node, literalText(node.source), "import");
  if (name === "require" && origin === "global" && isCalled(node)) {
    return loadSlot(node.parent as Node, requiredSpecifier(node.parent), "require");
  }
  const environment =
    origin === "global" || (origin === "import" && name === "process") ? environmentSlot(reference) : undefined;
  if (environment) return environment;
  if (name.startsWith("#") || ["super", "arguments", "new.target", "import.meta"].includes(name)) {
    return { variable: name, what: "tied to the code around it", remedy: USE_A_CONST };
  }
  if (name === "eval" && origin === "global" && isCalled(node)) {
    return { variable: name, what: "able to read any variable", remedy: "Use `new Function`, and pass it arguments." };
  }
  if (origin === "global" && !COMMONJS_NAMES.has(name))
    return GLOBAL_OBJECTS.has(name) ? globalsReadThrough(node) : [name];
  if (unit.locals.has(name)) {
    return { variable: name, what: "both a parameter's default and a local variable", remedy: "Rename the local one." };
  }
  return { text: name, uses: [node], mayBeUndeclared: origin === "global" };
}

export function isClassNode(node: Node): node is Class {
  return node.type === "ClassDeclaration" || node.type === "ClassExpression";
}

export function isStaticField(member: Node): member is Node & { type: "PropertyDefinition" } {
  return member.type === "PropertyDefinition" && member.static && !isTypeOnly(member);
}

function classNeeds(node: Class, keys: Node[]): (Slot | CaptureObstacle)[] {
  return node.body.body.flatMap((member): (Slot | CaptureObstacle)[] => {
    if (isStaticField(member)) {
      return member.key.type === "PrivateIdentifier" ? [{ text: `this.#${member.key.name}`, uses: [] }] : [];
    }
    if (!("computed" in member) || !member.computed || isTypeOnly(member) || member.key.type === "Literal") return [];
    const name = dottedName(member.key);
    if (name === undefined) return [{ variable: "[key]", what: "a computed member name", remedy: USE_A_CONST }];
    if (!name.startsWith("Symbol.")) keys.push(member.key);
    return [];
  });
}

/** The same for the transform, which writes the prologue, as for the serializer, which reads its report. */
export function capturesOf(unit: Unit): UnitCaptures {
  const slots = new Map<string, Slot>();
  const globals = new Set<string>();
  const keys: Node[] = [];
  let obstacle: CaptureObstacle | undefined;
  const needs = unit.free.map((reference) => classify(reference, unit));
  for (const need of isClassNode(unit.node) ? [...needs, ...classNeeds(unit.node, keys)] : needs) {
    if (need === undefined) continue;
    if (Array.isArray(need)) for (const name of need) globals.add(name);
    else if ("what" in need) obstacle ??= need;
    else if (slots.has(need.text)) slots.get(need.text)?.uses.push(...need.uses);
    else slots.set(need.text, need);
  }
  return { slots: [...slots.values()], keys, globals: [...globals], obstacle };
}
