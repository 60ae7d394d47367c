import type { Node, NodeOf } from "@hibana/closure/transform/syntax";
import { callMethod, construct } from "./builtins.ts";
import { NEVER } from "./conditions.ts";
import { NAMESPACES } from "./findings.ts";
import { ANY_ARGUMENTS, type Interpreter } from "./interpreter.ts";
import { binary, shortCircuit, unary } from "./operators.ts";
import type { Scope } from "./scope.ts";
import {
  anyOf,
  BOOLEAN,
  choice,
  constant,
  type Entry,
  exactly,
  isConstant,
  isPrimitive,
  list,
  NULLISH,
  NUMBER,
  type Option,
  optionsOf,
  STRING,
  type Term,
  tuple,
  UNDEFINED,
  UNKNOWN,
  when,
  whenTruthy,
} from "./terms.ts";

/** The closure transform passes a result through this variable, to keep the function's frame. */
const RESULT = "$hibanaResult";

/** A key's text, or the term of one that is known only when the code runs. */
export function keyOf(run: Interpreter, key: Node, isComputed: boolean, scope: Scope): string | Term {
  if (key.type === "PrivateIdentifier") run.giveUp("private members are not followed");
  const term = key.type === "Identifier" && !isComputed ? constant(key.name) : evaluate(run, key, scope);
  return term.is === "constant" && isPrimitive(term.value) ? String(term.value) : term;
}

export function readKey(run: Interpreter, holder: Term, key: string | Term, isOptional = false): Term {
  if (typeof key === "string") return run.member(holder, key, isOptional);
  run.use(key, "it is used as a key");
  // Such as `row[wide ? "a" : "b"]`.
  const names =
    key.is === "either" ? key.options.map(({ value }) => (value.is === "constant" ? value.value : value)) : [];
  if (names.length > 0 && names.every(isPrimitive))
    return anyOf(...names.map((name) => run.member(holder, String(name), isOptional)));
  run.hazard(isOptional ? NEVER : when(holder, NULLISH));
  // Whatever the key, an array gives an item, or nothing that needs its items. An object is needed whole.
  const isNumber = ({ value }: Option): boolean =>
    value.is === "constant" ? typeof value.value === "number" : value.is === "computed" && value.type === "number";
  if (holder.is === "list" || optionsOf(key).some(isNumber)) return anyOf(run.item(holder), UNKNOWN);
  run.use(holder, "it is indexed by a key that is known only when the code runs");
  return UNKNOWN;
}

/** The items of an array or the arguments of a call, and those of any spread whose length is not known. */
function itemsOf(run: Interpreter, nodes: readonly (Node | null)[], scope: Scope): { items: Term[]; isExact: boolean } {
  let isExact = true;
  const items = nodes.flatMap((node) => {
    if (node?.type !== "SpreadElement") return [node ? evaluate(run, node, scope) : UNDEFINED];
    const spread = evaluate(run, node.argument, scope);
    if (spread.is === "tuple" && !run.isWary) return spread.items;
    isExact = false;
    run.hazard();
    return [run.item(spread)];
  });
  return { items, isExact: isExact && !nodes.includes(null) };
}

function argumentsOf(run: Interpreter, nodes: readonly Node[], scope: Scope): readonly Term[] {
  const { items, isExact } = itemsOf(run, nodes, scope);
  if (isExact) return items;
  for (const item of items) run.use(item, "it is spread into arguments");
  return ANY_ARGUMENTS;
}

function object(run: Interpreter, node: NodeOf<"ObjectExpression">, scope: Scope): Term {
  let isOpaque = false;
  const entries = node.properties.map((property): Entry => {
    if (property.type === "SpreadElement") return run.spread(evaluate(run, property.argument, scope));
    const key = keyOf(run, property.key, property.computed, scope);
    const value = evaluate(run, property.value, scope);
    if (typeof key !== "string") run.use(key, "it is used as a key");
    isOpaque ||= typeof key !== "string" || key === "__proto__";
    return { name: String(key), value };
  });
  const term: Term = { is: "object", entries };
  // A method or a getter can read any field through `this`.
  if (!run.releaseFunctions(term) && !isOpaque) return term;
  run.use(term, "it is put in an object that has a method or a computed key");
  return UNKNOWN;
}

function call(run: Interpreter, node: NodeOf<"CallExpression">, scope: Scope): Term {
  const { callee } = node;
  const name = `${nameOf(callee)}()`;
  const args = (): readonly Term[] => {
    const terms = argumentsOf(run, node.arguments, scope);
    run.visit(node, scope);
    return terms;
  };
  if (callee.type === "Identifier" && callee.name === "eval") run.giveUp("eval can read anything");
  if (callee.type !== "MemberExpression") return run.call(evaluate(run, callee, scope), args(), undefined, name);
  const receiver = evaluate(run, callee.object, scope);
  const key = keyOf(run, callee.property, callee.computed, scope);
  const given = args();
  const why = `it is used by ${name}, whose code is not followed`;
  if (typeof key !== "string") return run.handOver([receiver, key, ...given], why);
  const isOwn =
    receiver.is === "constant" && (!run.isPlain(receiver.value) || Object.hasOwn(receiver.value ?? {}, key));
  if (isOwn) return run.call(run.member(receiver, key), given, receiver, name);
  return callMethod(run, receiver, key, given, callee.optional) ?? run.handOver([receiver, ...given], why);
}

function nameOf(node: Node): string {
  if (node.type !== "MemberExpression") return node.type === "Identifier" ? node.name : "…";
  return `${nameOf(node.object)}.${node.computed ? "…" : nameOf(node.property)}`;
}

const hasCall = (node: Node): boolean =>
  node.type === "CallExpression" || (node.type === "MemberExpression" && hasCall(node.object));

const isOptionalMethod = (callee: Node): boolean =>
  callee.type === "MemberExpression" && callee.optional && !hasCall(callee.object);

function logical(run: Interpreter, operator: string, left: Term, right: () => Term): Term {
  run.touch(left);
  if (left.is === "constant") {
    const goesOn =
      operator === "??" ? left.value === null || left.value === undefined : !left.value === (operator === "||");
    return goesOn ? right() : left;
  }
  const [stops, goesOn] = shortCircuit(operator, left);
  const [other] = run.branch(goesOn, right);
  const options = [
    { when: stops, value: left, isTruthy: operator === "??" ? undefined : operator === "||" },
    { when: goesOn, value: other },
  ];
  return exactly(choice(options), `$0 ${operator} $1`, [left, other]);
}

function assignment(run: Interpreter, node: NodeOf<"AssignmentExpression">, scope: Scope): Term {
  const right = (): Term => evaluate(run, node.right, scope);
  if (node.left.type === "Identifier" && node.left.name === RESULT) return right();
  const operator = node.operator.slice(0, -1);
  const old = operator === "" ? undefined : evaluate(run, node.left, scope);
  const isLogical = /^(&&|\|\||\?\?)$/.test(operator);
  const value = !old ? right() : isLogical ? logical(run, operator, old, right) : binary(run, operator, old, right());
  run.bind(node.left, value, scope, false);
  return value;
}

function identifier(run: Interpreter, name: string, scope: Scope): Term {
  const variable = scope.find(name);
  if (variable) return variable.value ?? run.giveUp(`"${name}" is not followed here`);
  if (name === "this") run.giveUp(`"this" is not followed here`);
  return Object.hasOwn(NAMESPACES, name) ? constant(NAMESPACES[name]) : run.outside();
}

export function evaluate(run: Interpreter, node: Node, scope: Scope): Term {
  run.visit(node, scope);
  const of = (child: Node): Term => {
    const term = evaluate(run, child, scope);
    run.visit(node, scope);
    return term;
  };
  switch (node.type) {
    case "Literal":
      if ("regex" in node) return run.readsText ? constant(new RegExp(node.regex.pattern, node.regex.flags)) : UNKNOWN;
      return constant("bigint" in node ? BigInt(node.bigint) : node.value);
    case "Identifier":
      return identifier(run, node.name, scope);
    case "ThisExpression":
      return identifier(run, "this", scope);
    case "ParenthesizedExpression":
      return of(node.expression);
    case "ChainExpression": {
      const { expression } = node;
      const term = of(expression);
      if (!hasCall(expression)) return term;
      // The formula of `a?.b()` says all that the chain does.
      const isOneCall =
        expression.type === "CallExpression" && !expression.optional && isOptionalMethod(expression.callee);
      return isOneCall && term.is === "computed"
        ? exactly(anyOf(term, UNDEFINED), "$0", [term])
        : anyOf(term, UNDEFINED);
    }
    case "SequenceExpression":
      return node.expressions.map(of).at(-1) as Term;
    case "TemplateLiteral":
      return node.expressions.reduce<Term>((text, part, index) => {
        const operands = [text, of(part), constant(node.quasis[index + 1].value.cooked)];
        return exactly(binary(run, "+", textOf(run, text, operands[1]), operands[2]), "$0.concat($1, $2)", operands);
      }, constant(node.quasis[0].value.cooked));
    case "MemberExpression":
      return readKey(run, of(node.object), keyOf(run, node.property, node.computed, scope), node.optional);
    case "ArrayExpression": {
      const { items, isExact } = itemsOf(run, node.elements, scope);
      return isExact ? tuple(...items) : list(anyOf(...items));
    }
    case "ObjectExpression":
      return object(run, node, scope);
    case "ArrowFunctionExpression":
    case "FunctionExpression":
      return { is: "function", node, scope };
    case "CallExpression":
      return call(run, node, scope);
    case "NewExpression": {
      const [type, args] = [of(node.callee), argumentsOf(run, node.arguments, scope)];
      const why = `it is passed to new ${nameOf(node.callee)}(), whose code is not followed`;
      return (type.is === "constant" && construct(run, type.value, args)) || run.handOver([type, ...args], why);
    }
    case "UnaryExpression":
      if (node.operator !== "delete") {
        const operand = of(node.argument);
        return exactly(unary(run, node.operator, operand), `${node.operator} $0`, [operand]);
      }
      run.bind(node.argument, UNDEFINED, scope, false);
      return BOOLEAN;
    case "UpdateExpression":
      run.bind(node.argument, binary(run, "-", of(node.argument), NUMBER), scope, false);
      return NUMBER;
    case "BinaryExpression": {
      const operands = [of(node.left), of(node.right)];
      const term = binary(run, node.operator, operands[0], operands[1]);
      // A date is ordered by its time.
      const ordered = (side: Term): Term =>
        /^[<>]=?$/.test(node.operator) && side.is === "constant" && side.value instanceof Date && isConstant(side.value)
          ? constant(side.value.getTime())
          : side;
      return exactly(term, `$0 ${node.operator} $1`, operands.map(ordered));
    }
    case "LogicalExpression":
      return logical(run, node.operator, of(node.left), () => of(node.right));
    case "ConditionalExpression": {
      const tested = of(node.test);
      run.touch(tested);
      if (tested.is === "constant") return of(tested.value ? node.consequent : node.alternate);
      const options = [node.consequent, node.alternate].map((side, index) => {
        const when = whenTruthy(tested, index === 0);
        return { when, value: run.branch(when, () => of(side))[0] };
      });
      return exactly(choice(options), "$0 ? $1 : $2", [tested, ...options.map(({ value }) => value)]);
    }
    case "AssignmentExpression":
      return assignment(run, node, scope);
    case "AwaitExpression":
      return anyOf(of(node.argument), UNKNOWN);
    case "YieldExpression": {
      const value = node.argument ? of(node.argument) : UNDEFINED;
      run.frames.at(-1)?.yields.push(node.delegate ? run.item(value) : value);
      return UNKNOWN;
    }
    default:
      return run.giveUp(`the syntax ${node.type} is not followed`);
  }
}

/** A template turns its parts into text as `String` does, which is not quite as `+` does. */
function textOf(run: Interpreter, before: Term, part: Term): Term {
  if (part.is === "constant" && isPrimitive(part.value)) return binary(run, "+", before, constant(String(part.value)));
  run.use(part, "it is turned into text");
  return STRING;
}
