import type { ArrowFunctionExpression, Class, Function as FunctionNode, Program } from "oxc-parser";
import { bindingsOf } from "./patterns.ts";
import { childrenOf, isTypeOnly, type Node } from "./syntax.ts";

/** A function or class: what can be shipped by itself. */
export interface Unit {
  readonly node: ArrowFunctionExpression | FunctionNode | Class;
  /** Its uses of what is declared outside it. */
  readonly free: Reference[];
  /** The names declared at the top of a function's body. */
  readonly locals: Set<string>;
  readonly parameters: Set<string>;
  readonly isStrict: boolean;
  usesThis: boolean;
}

/** A use of a variable, or of what is scoped like one: `this`, `super`, `#name`, `import.meta`, `import()`. */
export interface Reference {
  readonly name: string;
  readonly node: Node;
  readonly scope: Scope;
  origin: "global" | "import" | "local";
}

interface Scope {
  readonly parent: Scope | undefined;
  readonly names: Set<string>;
  readonly isStrict: boolean;
  readonly holdsVars?: boolean;
  /** The unit whose outermost scope this is. */
  readonly opens?: Unit;
  /** The class that runs this code once, on the driver, and is shipped without it. */
  readonly staysBehind?: Unit;
}

export interface Scopes {
  /** In source order. */
  readonly units: readonly Unit[];
  readonly references: readonly Reference[];
  readonly calls: readonly Node[];
}

const FUNCTION_NAMES = ["this", "arguments", "new.target"];

function inner(parent: Scope, names: readonly string[] = [], options: Partial<Scope> = {}): Scope {
  return { parent, names: new Set(names), isStrict: parent.isStrict, ...options };
}

function varScope(scope: Scope): Scope {
  return scope.holdsVars ? scope : varScope(scope.parent as Scope);
}

function saysUseStrict(body: Node | null): boolean {
  const statements = body?.type === "BlockStatement" || body?.type === "Program" ? body.body : [];
  return statements.some((statement) => "directive" in statement && statement.directive === "use strict");
}

class ScopeFinder implements Scopes {
  readonly units: Unit[] = [];
  readonly references: Reference[] = [];
  readonly calls: Node[] = [];
  readonly imports = new Set<string>();

  visit(node: Node, scope: Scope): void {
    if (isTypeOnly(node) || this.declaration(node, scope)) return;
    const name = referenceName(node);
    if (name !== undefined) this.references.push({ name, node, scope, origin: "global" });
    if (node.type === "CallExpression") this.calls.push(node);
    const isBlock = /^(Block|For|ForIn|ForOf|Switch)Statement$/.test(node.type);
    const childScope = isBlock ? inner(scope) : scope;
    for (const child of childrenOf(node)) {
      if (isLabel(child, node)) continue;
      const isMethod = node.type === "Property" && child === node.value && (node.method || node.kind !== "init");
      const isOutside = node.type === "SwitchStatement" && child === node.discriminant;
      this.visit(child, isMethod ? inner(scope, ["super"]) : isOutside ? scope : childScope);
    }
  }

  /** Visits a node that declares names, and says whether it was one. */
  private declaration(node: Node, scope: Scope): boolean {
    switch (node.type) {
      case "VariableDeclarator": {
        const isVar = node.parent?.type === "VariableDeclaration" && node.parent.kind === "var";
        this.withPattern(node, node.id, scope, isVar ? varScope(scope) : scope);
        return true;
      }
      case "CatchClause":
        this.withPattern(node, node.param, inner(scope));
        return true;
      case "FunctionDeclaration":
      case "FunctionExpression":
      case "ArrowFunctionExpression":
        this.function(node, scope);
        return true;
      case "ClassDeclaration":
      case "ClassExpression":
        this.class(node, scope);
        return true;
      case "ImportDeclaration":
        for (const { local } of node.specifiers.filter((specifier) => !isTypeOnly(specifier))) {
          scope.names.add(local.name);
          this.imports.add(local.name);
        }
        return true;
      case "TSImportEqualsDeclaration":
        scope.names.add(node.id.name);
        return true;
      case "TSEnumDeclaration":
      case "TSModuleDeclaration": {
        if (node.id.type === "Identifier") scope.names.add(node.id.name);
        const members = node.type === "TSEnumDeclaration" ? node.body.members : [];
        const names = members.flatMap(({ id }) => (id.type === "Identifier" ? [id.name] : []));
        if (node.body) this.visit(node.body, inner(scope, names, { holdsVars: true }));
        return true;
      }
      default:
        return false;
    }
  }

  /** Declares the child of `node` that is a pattern, and visits the others. */
  private withPattern(node: Node, pattern: Node | null, scope: Scope, target = scope): void {
    for (const child of childrenOf(node)) {
      if (child === pattern) this.pattern(child, scope, target);
      else this.visit(child, scope);
    }
  }

  private pattern(node: Node, scope: Scope, target: Scope): void {
    const visit = (other: Node): unknown => isLabel(other, other.parent as Node) || this.visit(other, scope);
    for (const binding of bindingsOf(node, [], visit)) target.names.add(binding.node.name);
  }

  private addUnit(node: Unit["node"], isStrict: boolean): Unit {
    const unit = {
      node,
      free: [],
      locals: new Set<string>(),
      parameters: new Set<string>(),
      isStrict,
      usesThis: false,
    };
    this.units.push(unit);
    return unit;
  }

  private function(node: ArrowFunctionExpression | FunctionNode, scope: Scope): void {
    const isStrict = scope.isStrict || saysUseStrict(node.body);
    const isConstructor = node.parent?.type === "MethodDefinition" && node.parent.kind === "constructor";
    const unit = isConstructor ? undefined : this.addUnit(node, isStrict);
    const parameters = inner(scope, [], { opens: unit, isStrict, names: unit?.parameters ?? new Set() });
    if (node.type !== "ArrowFunctionExpression") for (const name of FUNCTION_NAMES) parameters.names.add(name);
    if (node.id) (node.type === "FunctionDeclaration" ? scope : parameters).names.add(node.id.name);
    if (node.id && node.type === "FunctionDeclaration" && !scope.isStrict) varScope(scope).names.add(node.id.name);
    const body = inner(parameters, [], { holdsVars: true, names: unit?.locals ?? new Set() });
    for (const child of childrenOf(node)) {
      if (child === node.id) continue;
      if (child !== node.body) this.pattern(child, parameters, parameters);
      else for (const part of child.type === "BlockStatement" ? childrenOf(child) : [child]) this.visit(part, body);
    }
  }

  private class(node: Class, scope: Scope): void {
    const unit = this.addUnit(node, true);
    if (node.id && node.type === "ClassDeclaration") scope.names.add(node.id.name);
    const named = inner(scope, node.id ? [node.id.name] : [], { opens: unit, isStrict: true });
    const once = inner(named, [], { staysBehind: unit });
    const methods = inner(named, ["super"]);
    for (const child of childrenOf(node)) if (child !== node.id && child !== node.body) this.visit(child, once);
    for (const member of childrenOf(node.body)) {
      if (isTypeOnly(member)) continue;
      const runsOnce =
        member.type === "StaticBlock" || (member.type !== "MethodDefinition" && "static" in member && member.static);
      const initialiser = inner(methods, FUNCTION_NAMES, { holdsVars: true, staysBehind: runsOnce ? unit : undefined });
      for (const child of childrenOf(member)) {
        if (child.type === "PrivateIdentifier") named.names.add(`#${child.name}`);
        else if (isLabel(child, member)) continue;
        else if (child.type === "Decorator" || ("key" in member && child === member.key)) this.visit(child, once);
        else this.visit(child, member.type === "MethodDefinition" ? methods : initialiser);
      }
    }
  }
}

function referenceName(node: Node): string | undefined {
  switch (node.type) {
    case "Identifier":
      return node.name;
    case "PrivateIdentifier":
      return `#${node.name}`;
    case "ThisExpression":
      return "this";
    case "Super":
      return "super";
    case "MetaProperty":
      return `${node.meta.name}.${node.property.name}`;
    case "ImportExpression":
      return "import";
    default:
      return undefined;
  }
}

/** Whether an identifier only labels something, such as a property, and names no variable. */
function isLabel(child: Node, parent: Node): boolean {
  if (child.type !== "Identifier") return false;
  if (parent.type === "MemberExpression") return child === parent.property && !parent.computed;
  if ("key" in parent) return child === parent.key && !("computed" in parent && parent.computed);
  if (parent.type === "ExportSpecifier") return child !== parent.local;
  return /^(MetaProperty|(Labeled|Break|Continue)Statement|ExportAllDeclaration)$/.test(parent.type);
}

/** Finds, for every function and class, what it uses from outside. */
export function findScopes(program: Program, isModule: boolean): Scopes {
  const walker = new ScopeFinder();
  const isStrict = isModule || saysUseStrict(program);
  const top: Scope = { parent: undefined, names: new Set(FUNCTION_NAMES), isStrict, holdsVars: true };
  walker.visit(program, top);
  for (const reference of walker.references) {
    let scope: Scope | undefined = reference.scope;
    let skipped: Unit | undefined;
    for (; scope && !scope.names.has(reference.name); scope = scope.parent) {
      skipped = scope.staysBehind ?? skipped;
      if (scope.opens && scope.opens !== skipped) scope.opens.free.push(reference);
    }
    if (scope) reference.origin = scope === top && walker.imports.has(reference.name) ? "import" : "local";
    if (scope?.opens && reference.name === "this") scope.opens.usesThis = true;
  }
  return walker;
}
