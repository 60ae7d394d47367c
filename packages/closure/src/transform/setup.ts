import { isBuiltin } from "node:module";
import { HOOKS, instrumentation } from "../instrumentation.ts";
import { BUILT_IN_MEMBER } from "../setup/journal.ts";
import type { ParsedFile } from "./captures.ts";
import type { Edits } from "./edits.ts";
import { bindingsOf } from "./patterns.ts";
import type { Reference } from "./scopes.ts";
import { isTypeOnly, literalText, type Node, type NodeOf } from "./syntax.ts";
import { accessOn, calledName, inContext, isAssigned, isCalled, memberName, WRAPPER } from "./usage.ts";

/** How functions that set a package up are usually named. */
export const CONFIGURING_NAME =
  /(^|\.)(set|config|configure|init|initialize|setup|locale|updateLocale|defaults|extend|use|register|define|install|plugin|mixin|enable|disable|load|seed|add(?=[A-Z]))([A-Z]\w*)?$/;

const ASSIGNING_CALL = /^(Object\.(assign|definePropert(y|ies))|Reflect\.(set|defineProperty))$/;

/** A module that adds itself to its package, though it may have exports too. */
const SELF_INSTALLING = /\/(locales?|lang|i18n)\//;

/** Vitest counts too: no task loads it, and it moves only those calls of `vi.mock` that stand as they were written. */
export function isOwnOrBuiltIn(specifier: string): boolean {
  return isBuiltin(specifier) || /^(bun:|(@?hibana|vitest)(\/|$))/.test(specifier);
}

export function isPackage(specifier: string): boolean {
  return !isOwnOrBuiltIn(specifier) && (!/^\.{0,2}\//.test(specifier) || specifier.includes("/node_modules/"));
}

/** Whether nothing is done with the expression's value. */
function isDiscarded(node: Node): boolean {
  const [outer, parent] = inContext(node);
  if (parent?.type === "ExpressionStatement") return true;
  if (parent?.type === "LogicalExpression") return parent.right === outer && isDiscarded(parent);
  if (parent?.type === "ConditionalExpression") return parent.test !== outer && isDiscarded(parent);
  return !!parent && /^(Await|Sequence|Unary)Expression$/.test(parent.type) && isDiscarded(parent);
}

function isInside(node: Node, pattern: RegExp): boolean {
  return !!node.parent && (pattern.test(node.parent.type) || isInside(node.parent, pattern));
}

function opensStatement({ parent, start }: Node): boolean {
  return parent?.start === start && (parent.type === "ExpressionStatement" || opensStatement(parent));
}

/** For `a` in `a.b.c`, the whole. */
function lastAccess(node: Node): Node {
  const access = accessOn(node);
  return access && access.property.type !== "PrivateIdentifier" ? lastAccess(access) : node;
}

/** The call or assignment that may set up the value of `root`. */
function settingUp(root: Node): Node | undefined {
  const end = lastAccess(root);
  const [outer, parent] = inContext(end);
  if (parent?.type === "AssignmentExpression") {
    const isSeen = parent.operator === "=" || isDiscarded(parent);
    return parent.left === outer && end !== root && isSeen ? parent : undefined;
  }
  if (parent && parent.type !== "UnaryExpression" && isAssigned(end)) return end !== root ? parent : undefined;
  if (parent?.type !== "CallExpression") return undefined;
  if (!isCalled(end)) {
    const isAssignedTo = ASSIGNING_CALL.test(calledName(parent.callee) ?? "");
    const isCalledBack =
      parent.callee.type === "MemberExpression" &&
      memberName(parent.callee) === "forEach" &&
      CONFIGURING_NAME.test(calledName(end) ?? "");
    return (isAssignedTo || isCalledBack) && parent.arguments[0] === outer && isDiscarded(parent) ? parent : undefined;
  }
  const name = end.type === "MemberExpression" ? calledName(end.property) : calledName(end);
  return isDiscarded(parent) || CONFIGURING_NAME.test(name ?? "") ? parent : undefined;
}

/** For `a` in `a.b.c = …`, `a.b.c(…)` or `Object.assign(a.b, …)`, `a.b`, which may be a package though `a` is not. */
function holderIn(root: Node): Node | undefined {
  const end = lastAccess(root);
  const isArgument = settingUp(root)?.type === "CallExpression" && !isCalled(end);
  const holder = end === root || isArgument ? end : (end as NodeOf<"MemberExpression">).object;
  return holder.start === root.start && holder.end > root.end && !isOptional(end) ? holder : undefined;
}

/** Whether it has a `?.`, which would no longer skip the rest if its start were wrapped. */
function isOptional(node: Node): boolean {
  if (WRAPPER.test(node.type)) return isOptional(Reflect.get(node, "expression"));
  return node.type === "MemberExpression" && (node.optional || isOptional(node.object));
}

/** For a variable that holds a package only at run time, as a helper's parameter may. Maps have a `set` too. */
function looksLikeSetup(root: Node): boolean {
  const call = settingUp(root);
  // `this.x = …` fills the user's own object, and `+=` counts.
  if (call?.type === "AssignmentExpression")
    return /^(\?\?|\|\|)?=$/.test(call.operator) && (root.type !== "ThisExpression" || holderIn(root) !== undefined);
  if (call?.type !== "CallExpression") return false;
  if (!isDiscarded(call) && !/^(ReturnStatement|ArrowFunctionExpression)$/.test(inContext(call)[1]?.type ?? ""))
    return false;
  if (!isCalled(lastAccess(root))) return root.type === "Identifier" || lastAccess(root) !== root;
  if (lastAccess(root) === root || (root.type === "ThisExpression" && !holderIn(root))) return false;
  const name = `.${memberName(lastAccess(root) as NodeOf<"MemberExpression">)}`;
  return CONFIGURING_NAME.test(name) && !(/\.set(\w+\d+\w*)?$/.test(name) && call.arguments.length > 1);
}

/** The expression that the value of `node` goes into, if that may give a package. */
function resultOf(node: Node): Node | undefined {
  const end = lastAccess(node);
  const [outer, parent] = inContext(end);
  if (parent?.type === "CallExpression")
    return isCalled(end) && !parent.optional && !isOptional(end) ? parent : undefined;
  if (parent?.type === "ConditionalExpression") return parent.test === outer ? undefined : parent;
  return parent && /^(Await|Logical|Array)Expression$/.test(parent.type) ? parent : undefined;
}

/** For `a` in `a().DP = 4`, `a.get("big").DP = 4` or `(await a.load()).set(…)`, what is set up. */
function resultSetUpFrom(node: Node): Node | undefined {
  const result = resultOf(node);
  if (!result) return undefined;
  if (!accessOn(result) || !looksLikeSetup(result)) return resultSetUpFrom(result);
  // Its parentheses stay inside the hook's, so that the statement starts as it did.
  return inContext(result)[0];
}

/** What a package's file sets up at its top level, among the modules that it loads by these names. */
export function topLevelSetupIn(
  { statements, references }: ParsedFile,
  specifiers: readonly string[],
): Node | undefined {
  const names = new Set<string>();
  for (const node of statements) {
    if (node.type !== "ImportDeclaration" || !specifiers.includes(node.source.value)) continue;
    for (const { local } of node.specifiers) names.add(local.name);
  }
  for (const reference of references) {
    const load = loadOf(reference);
    if (load ? !specifiers.includes(literalText(load.source) ?? "") : !names.has(reference.name)) continue;
    const root = load?.call ?? reference.node;
    if (looksLikeSetup(root) && !isInside(root, /Function|Class/)) return lastAccess(root);
    // Compilers wrap a module, as in `_interopRequireDefault(require("dayjs"))`.
    addAliases(load && root.parent?.type === "CallExpression" ? root.parent : root, names);
  }
  return undefined;
}

/** Adds the variables that are given the value of `node` or a part of it, as in `const { tz } = dayjs`. */
function addAliases(node: Node, names: Set<string>): void {
  const [outer, parent] = inContext(lastAccess(node));
  if (parent?.type === "AwaitExpression") addAliases(parent, names);
  if (parent?.type !== "VariableDeclarator" || parent.init !== outer) return;
  for (const binding of bindingsOf(parent.id)) names.add(binding.node.name);
}

function loadOf({ name, node, origin }: Reference): { call: Node; source: Node; how: string } | undefined {
  if (node.type === "ImportExpression") return { call: node, source: node.source, how: "import" };
  const call = name === "require" && isCalled(node) && origin !== "import" ? node.parent : undefined;
  const source = call?.type === "CallExpression" ? call.arguments[0] : undefined;
  return call && source && source.type !== "SpreadElement" ? { call, source, how: "require" } : undefined;
}

/**
 * Lets the runtime see the statements that may set up a package, by passing the value that each starts from through a
 * hook. It must make the last edits.
 */
export function watchSetup(edits: Edits, parsed: ParsedFile, fileId: number, outerNames: readonly string[]): void {
  const { source } = edits;
  let lineStarts: number[] | undefined;
  function addSite(node: Node, whole = node, isIndirect = false): number {
    lineStarts ??= Array.from(source.matchAll(/^/gm), ({ index }) => index);
    const line = lineStarts.findLastIndex((start) => start <= node.start) + 1;
    const text = calledName(node) ?? source.slice(node.start, node.end).replace(/\s+/g, " ").slice(0, 80);
    const file = instrumentation.files[fileId].path;
    const isTopLevel = !isInside(node, /Function|Class/);
    const statement = source.slice(whole.start, whole.end).replace(/\s+/g, "");
    instrumentation.sites[instrumentation.nextId] = { file, line, text, statement, isTopLevel, isIndirect };
    return instrumentation.nextId++;
  }
  function watch(root: Node): void {
    const statement = settingUp(root);
    if (!statement) return;
    const isConfiguring = statement.type !== "CallExpression" || looksLikeSetup(root);
    // An ordinary assignment must run where there is no runtime too, and must not continue the line above it.
    const isOrdinary = statement.type === "AssignmentExpression" && indirect.has(root);
    const hooks = isOrdinary ? `(typeof ${HOOKS}=="object"?${HOOKS}:{watch:(_,value)=>value})` : HOOKS;
    if (isOrdinary && opensStatement(root)) edits.insert(root.start, "0,");
    for (const node of [isConfiguring && holderIn(root), root.type !== "ThisExpression" && root]) {
      if (!node) continue;
      edits.insert(
        node.start,
        `${hooks}.watch(${addSite(lastAccess(root), statement, node !== root || indirect.has(root))},`,
      );
      edits.insert(node.end, ")");
    }
  }

  const names = new Set(outerNames);
  const indirect = new Set<Node>();
  for (const node of parsed.statements) {
    if (node.type !== "ImportDeclaration" || isTypeOnly(node) || isOwnOrBuiltIn(node.source.value)) continue;
    for (const { local } of node.specifiers) names.add(local.name);
    if (!isPackage(node.source.value)) continue;
    instrumentation.hasPackages = true;
    if (node.specifiers.length === 0 || SELF_INSTALLING.test(node.source.value)) {
      edits.insert(node.start, `;${HOOKS}.loading(${addSite(node)},${fileId},"import",${node.source.raw});`);
    }
  }

  const roots: Node[] = [];
  for (const reference of parsed.references) {
    const { name, node, origin } = reference;
    const load = loadOf(reference);
    const specifier = load && literalText(load.source);
    const result = load ? undefined : resultSetUpFrom(node);
    if (result && !indirect.has(result)) {
      indirect.add(result);
      roots.push(result);
    }
    if (load && !isOwnOrBuiltIn(specifier ?? "")) {
      addAliases(load.call, names);
      if (load.how === "require") roots.push(load.call);
      instrumentation.hasPackages ||= isPackage(specifier ?? "");
      const loaded = source.slice(load.source.start, load.source.end);
      if (isPackage(specifier ?? "") && (isDiscarded(load.call) || SELF_INSTALLING.test(loaded))) {
        edits.insert(load.source.start, `${HOOKS}.loading(${addSite(load.call)},${fileId},"${load.how}",`);
        edits.insert(load.source.end, ")");
      }
    } else if (origin === "global") {
      const isAddition = BUILT_IN_MEMBER.test(calledName(lastAccess(node)) ?? "") && !isCalled(lastAccess(node));
      if (isAddition) roots.push(node);
    } else if (names.has(name)) {
      addAliases(node, names);
      roots.push(node);
    } else if (/^(Identifier|ThisExpression)$/.test(node.type) && looksLikeSetup(node)) {
      indirect.add(node);
      roots.push(node);
    }
  }
  const watched = new Set<Node>();
  for (let root of roots) {
    // Each link of `lib.use(a).use(b)` is watched, and an outer one must open first.
    const links = [root];
    for (let call = settingUp(root); call && accessOn(call) && settingUp(call); call = settingUp(root)) {
      root = call;
      links.push(root);
    }
    for (const link of links.reverse()) if (!watched.has(link)) watch(link);
    for (const link of links) watched.add(link);
  }
}
