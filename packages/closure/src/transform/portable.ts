import { BoundedMap, cached } from "@hibana/runtime";
import type { Class } from "oxc-parser";
import { type Code, SUPPORT } from "../code.ts";
import { refusedCapture } from "../errors.ts";
import { COMPUTED_SETTING } from "../globals.ts";
import type { UserFile } from "../instrumentation.ts";
import { capturesOf, isClassNode, isStaticField, type ParsedFile, parseFile, type Slot } from "./captures.ts";
import { changesAnyOf, mayChangeObjects, nodesIn, writtenNames, yieldsOnlyNew } from "./changes.ts";
import { Edits } from "./edits.ts";
import { eraseTypes } from "./erase-types.ts";
import { escapingParts } from "./escapes.ts";
import {
  type ArgumentUses,
  argumentUsesIn,
  ownNameUses,
  parameterUses,
  receiverUses,
  testsInstance,
} from "./identity.ts";
import { keepFrame } from "./keep-frame.ts";
import { forgetSchemas } from "./schemas.ts";
import type { Unit } from "./scopes.ts";
import { isSteady } from "./steadiness.ts";
import { isTypeOnly, type Node, type NodeOf } from "./syntax.ts";
import {
  accessOn,
  dottedName,
  isAssigned,
  isCalled,
  isNestedIn,
  memberName,
  onlyReads,
  propertyNameOf,
} from "./usage.ts";

export interface Capture extends Omit<Slot, "uses">, ArgumentUses {
  /** The members that the code reads, if it does nothing else with the value. */
  readonly members: readonly string[] | undefined;
  readonly calledMembers: readonly string[];
  /** Whether only inner functions use it. */
  readonly isReadLater: boolean;
}

/** A unit, cut out of its file. */
export interface Portable {
  readonly code: Code;
  readonly json: string;
  readonly place: string;
  readonly captures: readonly Capture[];
  /** Whether its identity tests are of `this`, and not of its arguments. */
  readonly testsInstance: boolean;
  /** What it does with each parameter and the others. */
  readonly parameters: readonly ArgumentUses[];
  /** The same for the object that it is called on. */
  readonly receiver: ArgumentUses;
  /** The parts of itself that a class compares. */
  readonly comparedStatics: ArgumentUses["compared"];
  readonly globals: readonly string[];
  /** The names that it uses and does not declare. Those that it reads from `globalThis` are not among them. */
  readonly freeNames: readonly string[];
  /** A captured variable that it assigns to. */
  readonly assigns: string | undefined;
  /** Whether it is a plain `function`, which may be a class in the old style. */
  readonly mayConstruct: boolean;
  /** Whether it is meant as one, going by its name and its use of `this`. */
  readonly seemsToConstruct: boolean;
  readonly usesThis: boolean;
  readonly isSteady: boolean;
}

function captureOf({ uses, ...slot }: Slot, unit: Unit, argumentUses: ArgumentUses): Capture {
  const accesses = uses.map(accessOn);
  const names = accesses.map((access) => (access && !isAssigned(access) ? memberName(access) : undefined));
  const members = names.length > 0 && !names.includes(undefined) ? [...new Set(names as string[])] : undefined;
  const calledMembers = accesses.flatMap((access) => (access && isCalled(access) && memberName(access)) || []);
  const isReadLater = uses.every((use) => isNestedIn(use, unit.node));
  return { ...slot, members, calledMembers, ...argumentUses, isReadLater };
}

function bindingName(slot: Slot, index: number): string {
  return /[.(]|^this$/.test(slot.text) ? `$${slot.text.replace(/\W+/g, "_")}${index}` : slot.text;
}

function guardAssignment(edits: Edits, target: Node, variable: string): void {
  const property = target.parent?.type === "AssignmentPattern" ? target.parent.parent : target.parent;
  const key = property?.type === "Property" && property.shorthand ? `${variable}:` : "";
  edits.insert(target.start, `${key}${SUPPORT}.guard(${JSON.stringify(variable)},`);
  edits.insert(target.end, ").value");
}

function rewriteUses(edits: Edits, slot: Slot, name: string): void {
  for (const use of slot.uses) {
    if (isAssigned(use)) guardAssignment(edits, use, slot.text);
    if (slot.text === COMPUTED_SETTING) edits.replace(use.start, use.end, `${SUPPORT}.environment(${name})`);
    else if (name !== slot.text)
      edits.replace(use.start, use.end, slot.load?.how === "import" ? `Promise.resolve(${name})` : name);
  }
}

/** What ran when the class was defined does not run again: its results are shipped in its place. */
function rewriteClass(
  edits: Edits,
  node: Class,
  file: ParsedFile,
  slots: readonly Slot[],
  keys: readonly Node[],
): void {
  const { superClass } = node;
  if (superClass && superClass.type !== "Literal") edits.replace(superClass.start, superClass.end, `${SUPPORT}.parent`);
  keys.forEach((key, i) => {
    edits.replace(key.start, key.end, `${SUPPORT}.keys[${i}]`);
  });
  for (const member of node.body.body) {
    if (member.type !== "StaticBlock" && !isStaticField(member)) continue;
    const name = member.type !== "StaticBlock" && member.key.type === "PrivateIdentifier" && `#${member.key.name}`;
    const index = slots.findIndex((slot) => slot.text === `this.${name}`);
    const restore =
      name && `static ${name};static{${SUPPORT}.later.push(()=>{this.${name}=${bindingName(slots[index], index)}})}`;
    edits.replace(member.start, member.end, restore || ";");
    for (const { node: use } of file.references.filter((reference) => reference.name === name)) {
      const isInside = use.start > node.start && use.end < node.end;
      if (isInside && use.parent && isAssigned(use.parent))
        guardAssignment(edits, use.parent, `${node.id?.name ?? "this"}.${name}`);
    }
  }
}

function isMethod({ node }: Unit): boolean {
  const { parent } = node;
  if (parent?.type === "Property") return parent.value === node && (parent.method || parent.kind !== "init");
  return parent?.type === "MethodDefinition" && parent.value === node;
}

function seemsToConstruct({ node, usesThis }: Unit): boolean {
  const property = propertyNameOf(node);
  const variable = node.parent?.type === "VariableDeclarator" ? dottedName(node.parent.id) : undefined;
  return /^_*\p{Lu}/u.test(node.id?.name ?? variable ?? property ?? "") || (usesThis && property === undefined);
}

function hasPrivateMembers(node: Class): boolean {
  return node.body.body.some(
    (member) =>
      "key" in member &&
      !member.static &&
      !isTypeOnly(member) &&
      (member.key.type === "PrivateIdentifier" || member.type === "AccessorProperty"),
  );
}

function makePortable({ path, source }: UserFile, file: ParsedFile, unit: Unit): Portable {
  const { node } = unit;
  const linesBefore = source.slice(0, node.start).split("\n");
  const line = linesBefore.length;
  const place = `${path}:${line}`;
  const { slots, keys, globals, obstacle } = capturesOf(unit);
  if (obstacle) throw refusedCapture(place, obstacle.variable, obstacle);

  const edits = new Edits(source);
  const ending = keepFrame(edits, unit, globals);
  const nodes = nodesIn(node);
  forgetSchemas(edits, nodes);
  const names = slots.map(bindingName);
  slots.forEach((slot, i) => {
    rewriteUses(edits, slot, names[i]);
  });
  if (isClassNode(node)) rewriteClass(edits, node, file, slots, keys);
  // A declaration's name is a variable of the scope around it, which may hold something else by now.
  if (node.type === "FunctionDeclaration" && node.id) edits.replace(node.id.start, node.id.end);
  const syntax =
    eraseTypes(edits, node) ?? (isClassNode(node) && node.decorators.length > 0 ? "a decorator" : undefined);
  if (syntax)
    throw refusedCapture(place, syntax, { what: "compiled by the runtime", remedy: "Write it as plain calls." });

  const keyword =
    !isClassNode(node) && isMethod(unit) ? `${node.async ? "async " : ""}function${node.generator ? "*" : ""}` : "";
  const declarations = (unit.isStrict ? '"use strict";' : "") + (names.length > 0 ? `var ${names};` : "");
  const indent = line > 1 ? `\n${" ".repeat(linesBefore[line - 1].length)}` : "";
  const bind = `(${SUPPORT})=>{${names.map((name, i) => `${name}=${SUPPORT}[${i}];`).join("")}}`;
  const argumentUses = argumentUsesIn(nodes);
  const code: Code = {
    factory: `(function(${SUPPORT}){${declarations}return[${keyword}${indent}${edits.apply(node.start, node.end)}${ending},${bind}]})`,
    file: path,
    line,
    variables: slots.map((slot) => slot.text),
    readOnly: slots.map((slot) => slot.uses.length > 0 && slot.uses.every(onlyReads)),
    escaping: escapingParts(node),
    changesObjects: mayChangeObjects(nodes, globals),
    changesCaptures: changesAnyOf(nodes, names),
    writtenNames: writtenNames(nodes),
    yieldsOnlyNew:
      !isClassNode(node) && node.generator && yieldsOnlyNew(nodes, globals, [...names, ...unit.parameters]),
    isClass: isClassNode(node),
    hasPrivateMembers: isClassNode(node) && hasPrivateMembers(node),
  };
  return {
    code,
    json: JSON.stringify(code),
    place,
    captures: slots.map((slot) => captureOf(slot, unit, argumentUses(slot.uses))),
    testsInstance: testsInstance(node),
    parameters: parameterUses(nodes).map(argumentUses),
    receiver: argumentUses(receiverUses(nodes)),
    comparedStatics: isClassNode(node) ? argumentUses(ownNameUses(nodes)).compared : [],
    globals: [...globals, ...keys.map((key) => dottedName(key) as string)],
    freeNames: unit.free.map(({ name }) => name),
    assigns: slots.find((slot) => slot.uses.some(isAssigned))?.text,
    mayConstruct:
      /^Function/.test(node.type) && !isClassNode(node) && !isMethod(unit) && !node.async && !node.generator,
    seemsToConstruct: seemsToConstruct(unit),
    usesThis: unit.usesThis,
    isSteady: isSteady(unit, nodes),
  };
}

/** Few files ever ship a function, so each is parsed again when it first does. */
const files = new WeakMap<UserFile, { parsed: ParsedFile; portables: Portable[] }>();

function entryOf(file: UserFile): { parsed: ParsedFile; portables: Portable[] } {
  return cached(files, file, () => ({ parsed: parseFile(file.path, file.source) as ParsedFile, portables: [] }));
}

/** A function or class as it was written, less its types. Nothing if only the runtime can compile it. */
export function textOfUnit(file: UserFile, index: number): string | undefined {
  const unit = entryOf(file).parsed.units[index];
  const edits = new Edits(file.source, false);
  const { node } = unit;
  const member = isMethod(unit) ? (node.parent as NodeOf<"Property">) : undefined;
  forgetSchemas(edits, nodesIn(node));
  if (eraseTypes(edits, node) || (isClassNode(node) && node.decorators.length > 0)) return undefined;
  const text = edits.apply(node.start, node.end);
  if (!member || isClassNode(node)) return text;
  const key = file.source.slice(member.key.start, member.key.end);
  const prefix = /^[gs]et$/.test(member.kind)
    ? `${member.kind} `
    : `${node.async ? "async " : ""}${node.generator ? "*" : ""}`;
  return prefix + (member.computed ? `[${key}]` : key) + text;
}

export function portableFromFile(file: UserFile, unit: number): Portable {
  const entry = entryOf(file);
  entry.portables[unit] ??= makePortable(file, entry.parsed, entry.parsed.units[unit]);
  return entry.portables[unit];
}

const MAX_TEXTS = 1024;
const texts = new BoundedMap<string, Portable>(MAX_TEXTS);

/** For a function's `toString()`, which is an expression or a method. */
export function portableFromText(text: string): Portable | undefined {
  for (const source of texts.has(text) ? [] : [`(${text})`, `({${text}})`]) {
    const file = { path: "anonymous.js", source };
    const parsed = parseFile(file.path, source);
    if (parsed === undefined) continue;
    texts.set(text, makePortable(file, parsed, parsed.units[0]));
    break;
  }
  return texts.get(text);
}
