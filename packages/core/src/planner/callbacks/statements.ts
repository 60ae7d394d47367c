import type { Node, NodeOf } from "@hibana/closure/transform/syntax";
import { ALWAYS, NEVER, or } from "./conditions.ts";
import { evaluate } from "./expressions.ts";
import type { Interpreter } from "./interpreter.ts";
import { binary } from "./operators.ts";
import { namesIn, Scope } from "./scope.ts";
import { STRING, type Term, UNDEFINED, UNKNOWN, whenTruthy } from "./terms.ts";

/** Declares what the statements declare, as JavaScript does before it runs them. */
function scopeFor(run: Interpreter, statements: readonly (Node | null)[], outer: Scope): Scope {
  const scope = new Scope(outer);
  for (const node of statements) {
    if (node?.type === "VariableDeclaration" && node.kind !== "var") run.declare(scope, namesIn(node));
    if (node?.type !== "FunctionDeclaration" || !node.id) continue;
    run.declare(scope, [node.id.name]);
    run.bind(node.id, { is: "function", node, scope }, scope, true);
  }
  return scope;
}

function condition(run: Interpreter, node: Node, scope: Scope): Term {
  const tested = evaluate(run, node, scope);
  run.touch(tested);
  return tested;
}

function branches(run: Interpreter, node: NodeOf<"IfStatement">, scope: Scope): void {
  const tested = condition(run, node.test, scope);
  const sides = [node.consequent, node.alternate];
  if (tested.is === "constant") {
    execute(run, sides[tested.value ? 0 : 1], scope);
    return;
  }
  let goesThrough = true;
  const after = sides.map((side, index) => {
    const [isUnchanged, rows] = run.branch(whenTruthy(tested, index === 0), () => {
      const before = run.here;
      execute(run, side, scope);
      return run.here === before;
    });
    goesThrough &&= isUnchanged;
    return rows;
  });
  if (!goesThrough) run.here = or(...after);
}

/** A loop that never ends can be noticed too, so each is a hazard. */
function loop(run: Interpreter, turn: () => void): void {
  run.hazard();
  run.repeat(() => {
    turn();
    return UNDEFINED;
  });
}

function forEach(run: Interpreter, node: NodeOf<"ForOfStatement" | "ForInStatement">, scope: Scope): void {
  const { left } = node;
  const collection = evaluate(run, node.right, scope);
  if (node.type === "ForInStatement") run.use(collection, "a for…in loop lists its fields");
  loop(run, () => {
    const inner = scopeFor(run, [left], scope);
    const item = node.type === "ForInStatement" ? STRING : run.item(collection);
    const isDeclared = left.type === "VariableDeclaration";
    run.bind(isDeclared ? left.declarations[0].id : left, item, inner, isDeclared && left.kind !== "var");
    execute(run, node.body, inner);
  });
}

function cases(run: Interpreter, node: NodeOf<"SwitchStatement">, outer: Scope): void {
  const tested = evaluate(run, node.discriminant, outer);
  const statements = node.cases.flatMap(({ consequent }) => consequent);
  const scope = scopeFor(run, statements, outer);
  let fallsIn = NEVER;
  for (const { test, consequent } of node.cases) {
    const matches = test ? whenTruthy(binary(run, "===", tested, evaluate(run, test, scope))) : ALWAYS;
    [, fallsIn] = run.branch(or(fallsIn, matches), () => {
      for (const statement of consequent) execute(run, statement, scope);
    });
  }
}

/** The rows that go on after a statement are left in `run.here`. A `break` or a `continue` does not narrow them. */
export function execute(run: Interpreter, node: Node | null | undefined, scope: Scope): void {
  if (!node) return;
  run.visit(node, scope);
  const anyway = (part: Node | null | undefined, inner = scope): void =>
    void run.branch(ALWAYS, () => execute(run, part, inner));
  switch (node.type) {
    case "EmptyStatement":
    case "FunctionDeclaration":
    case "BreakStatement":
    case "ContinueStatement":
      break;
    case "BlockStatement": {
      const inner = scopeFor(run, node.body, scope);
      for (const statement of node.body) execute(run, statement, inner);
      break;
    }
    case "ExpressionStatement":
      evaluate(run, node.expression, scope);
      break;
    case "VariableDeclaration":
      if (node.kind.includes("using")) run.giveUp("`using` is not followed");
      for (const { id, init } of node.declarations)
        run.bind(id, init ? evaluate(run, init, scope) : UNDEFINED, scope, node.kind !== "var");
      break;
    case "ReturnStatement": {
      const value = node.argument ? evaluate(run, node.argument, scope) : UNDEFINED;
      run.frames.at(-1)?.returns.push({ when: run.here, value });
      run.here = NEVER;
      break;
    }
    case "ThrowStatement":
      run.use(evaluate(run, node.argument, scope), "it is thrown");
      run.hazard();
      run.here = NEVER;
      break;
    case "IfStatement":
      branches(run, node, scope);
      break;
    case "SwitchStatement":
      cases(run, node, scope);
      break;
    case "LabeledStatement":
      anyway(node.body);
      break;
    case "TryStatement": {
      // Rows that meet no hazard never reach a handler.
      if (run.readsText && !node.finalizer) {
        execute(run, node.block, scope);
        break;
      }
      const inner = new Scope(scope);
      run.declare(inner, namesIn(node.handler?.param ?? null), UNKNOWN);
      if (node.handler?.param && node.handler.param.type !== "Identifier")
        run.bind(node.handler.param, UNKNOWN, inner, true);
      anyway(node.block);
      anyway(node.handler?.body, inner);
      anyway(node.finalizer);
      break;
    }
    case "ForOfStatement":
    case "ForInStatement":
      forEach(run, node, scope);
      break;
    case "ForStatement": {
      const inner = scopeFor(run, [node.init], scope);
      if (node.init?.type === "VariableDeclaration") execute(run, node.init, inner);
      else if (node.init) evaluate(run, node.init, inner);
      loop(run, () => {
        if (node.test) condition(run, node.test, inner);
        anyway(node.body, inner);
        if (node.update) evaluate(run, node.update, inner);
      });
      break;
    }
    case "WhileStatement":
    case "DoWhileStatement":
      loop(run, () => {
        condition(run, node.test, scope);
        anyway(node.body);
      });
      break;
    default:
      run.giveUp(`the syntax ${node.type} is not followed`);
  }
}
