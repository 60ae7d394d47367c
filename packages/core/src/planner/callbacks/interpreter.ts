import type { Node } from "@hibana/closure/transform/syntax";
import type { Filter } from "@hibana/task";
import { callBuiltIn } from "./builtins.ts";
import { ALWAYS, and, NEVER, negated } from "./conditions.ts";
import { evaluate, keyOf, readKey } from "./expressions.ts";
import { Findings, NotUnderstood } from "./findings.ts";
import { whenNoArray } from "./paths.ts";
import { namesIn, Scope, type Source, type Variable, varsIn } from "./scope.ts";
import { execute } from "./statements.ts";
import {
  anyOf,
  BOOLEAN,
  type Closure,
  choice,
  exactly,
  isSame,
  list,
  NULLISH,
  type Option,
  ofType,
  optionsOf,
  type Term,
  trace,
  UNDEFINED,
  UNKNOWN,
  when,
} from "./terms.ts";

/** Bounds the time that one callback can take. */
const MAX_STEPS = 20_000;
const MAX_OPTIONS = 32;
/** A loop whose variables still change after this many turns uses whatever they are given. */
const EXACT_TURNS = 3;

/** Stands for arguments of which nothing is known, not even how many there are. */
export const ANY_ARGUMENTS: readonly Term[] = new Array(64).fill(UNKNOWN);

/** One call that is being followed. */
interface Frame {
  readonly node: Node;
  readonly returns: Option[];
  readonly yields: Term[];
}

/** Runs a callback on terms in place of values. Every branch is taken, and a loop turns until nothing new appears. */
export class Interpreter extends Findings {
  readonly frames: Frame[] = [];
  private at: readonly [Source, Node] | undefined;
  private steps = 0;
  private loops = 0;
  /** The outermost loop level whose variables have changed. */
  private changedAt = Infinity;
  /** While it is above 0, variables keep no track of new values. */
  private widens = 0;
  private readonly escaped = new Set<Closure>();

  place(): string {
    return this.at ? this.at[0].placeOf(this.at[1]) : this.callSite;
  }

  visit(node: Node, scope: Scope): void {
    this.at = [scope.source, node];
    if (++this.steps > MAX_STEPS) this.giveUp("the function is too large to follow");
  }

  giveUp(why: string): never {
    throw new NotUnderstood(`${this.place()}: ${why}`);
  }

  /** Follows code that runs only for some rows, and gives the rows that come out of it. */
  branch<Result>(rows: Filter, follow: () => Result): [Result, Filter] {
    const before = this.here;
    this.here = and(before, rows);
    const result = follow();
    const after = this.here;
    this.here = before;
    return [result, after];
  }

  /** Follows code that runs any number of times. */
  repeat(follow: () => Term): Term {
    const level = this.loops++;
    let outermost = this.changedAt;
    const results: Term[] = [];
    for (let turn = 0; turn <= EXACT_TURNS; turn++) {
      this.changedAt = Infinity;
      if (turn === EXACT_TURNS) this.widens++;
      results.push(this.branch(ALWAYS, follow)[0]);
      if (turn === EXACT_TURNS) this.widens--;
      outermost = Math.min(outermost, this.changedAt);
      if (this.changedAt > level) break;
    }
    this.loops--;
    this.changedAt = outermost;
    return anyOf(...results);
  }

  fold(start: Term, step: (total: Term) => Term): Term {
    const total: Variable = { value: anyOf(start, UNKNOWN), loops: this.loops };
    this.repeat(() => this.assign(total, step(total.value as Term)));
    return total.value as Term;
  }

  assign(variable: Variable, value: Term): Term {
    const known = optionsOf(variable.value ?? this.giveUp("a variable is used before its declaration"));
    const added = optionsOf(value)
      .map((option) => option.value)
      .filter((term) => term.is !== "computed" && !known.some((option) => isSame(option.value, term)));
    if (this.widens > 0 || known.length + added.length > MAX_OPTIONS) {
      for (const term of added) this.use(term, "it is kept in a variable that changes too often to follow");
    } else if (added.length > 0) {
      variable.value = anyOf(variable.value as Term, ...added);
      this.changedAt = Math.min(this.changedAt, variable.loops);
    }
    return value;
  }

  declare(scope: Scope, names: readonly string[], value?: Term): void {
    for (const name of names) scope.variables.set(name, { value, loops: this.loops });
  }

  /** Gives a pattern's variables their values: for the first time, or by assignment. */
  bind(pattern: Node, value: Term, scope: Scope, isFirst: boolean): void {
    this.visit(pattern, scope);
    if (pattern.type === "Identifier") {
      const variable = scope.find(pattern.name);
      if (!variable) this.giveUp("a global is assigned to");
      if (!isFirst) this.assign(variable, value);
      // A variable that changes may hold anything, so that nothing is concluded from one of its values.
      else variable.value = scope.source.assigned.has(pattern.name) ? anyOf(value, UNKNOWN) : value;
    } else if (pattern.type === "AssignmentPattern") {
      this.touch(value);
      const [absent, present] = [ofType("undefined"), negated(ofType("undefined"))].map((test) => when(value, test));
      const [fallback] = this.branch(absent, () => evaluate(this, pattern.right, scope));
      const options = [
        { when: present, value },
        { when: absent, value: fallback },
      ];
      const isAbsent = exactly(BOOLEAN, "$0 === $1", [value, UNDEFINED]);
      const known = value.is === "constant" ? options[Number(value.value === undefined)].value : undefined;
      this.bind(
        pattern.left,
        known ?? exactly(choice(options), "$0 ? $1 : $2", [isAbsent, fallback, value]),
        scope,
        isFirst,
      );
    } else if (pattern.type === "ArrayPattern") {
      this.bindItems(pattern.elements, value, scope, isFirst);
    } else if (pattern.type === "ObjectPattern") {
      this.bindFields(pattern.properties, value, scope, isFirst);
    } else if (pattern.type === "MemberExpression") {
      this.change(pattern, scope);
      this.use(value, "it is stored in an object");
    } else {
      this.giveUp(`the syntax ${pattern.type} is not followed`);
    }
  }

  private bindItems(elements: readonly (Node | null)[], value: Term, scope: Scope, isFirst: boolean): void {
    const isIndexed = optionsOf(value).every((option) => /^(input|tuple|list)$/.test(option.value.is));
    this.hazard(whenNoArray(value));
    for (const [index, element] of elements.entries()) {
      if (element?.type === "RestElement") this.bind(element.argument, list(this.item(value)), scope, isFirst);
      else if (element) {
        const item = isIndexed ? this.member(value, String(index)) : anyOf(this.item(value), UNKNOWN);
        this.bind(element, item, scope, isFirst);
      }
    }
    this.touch(value);
  }

  private bindFields(properties: readonly Node[], value: Term, scope: Scope, isFirst: boolean): void {
    this.touch(value);
    this.hazard(when(value, NULLISH));
    const except: string[] = [];
    let isKnown = true;
    for (const property of properties) {
      if (property.type === "Property") {
        const key = keyOf(this, property.key, property.computed, scope);
        if (typeof key === "string") except.push(key);
        else isKnown = false;
        this.bind(property.value, readKey(this, value, key), scope, isFirst);
      } else if (property.type === "RestElement") {
        this.bind(
          property.argument,
          isKnown ? { is: "object", entries: [this.spread(value, except)] } : UNKNOWN,
          scope,
          isFirst,
        );
      }
    }
  }

  spread(value: Term, except: readonly string[] = []): { spread: Term; except: readonly string[] } {
    this.touch(value);
    for (const option of optionsOf(value)) if (option.value.is === "constant") this.release(option.value);
    return { spread: value, except };
  }

  /** Notes an assignment to a member, or its deletion. */
  change(target: Node & { type: "MemberExpression" }, scope: Scope): void {
    const holder = evaluate(this, target.object, scope);
    const key = keyOf(this, target.property, target.computed, scope);
    if (typeof key !== "string") this.use(key, "it is used as a key");
    if (optionsOf(holder).some(({ value }) => value.is === "constant")) this.outside();
    this.touch(holder);
    this.mutates = true;
    this.assignsInput ||= optionsOf(holder).some(({ value }) => value.is === "input");
    this.hazard();
  }

  call(callee: Term, args: readonly Term[], self?: Term, name = "a function"): Term {
    const closure = this.closureOf(callee);
    if (closure && !this.frames.some((frame) => frame.node === closure.node)) return this.enter(closure, args, self);
    const known = callee.is === "constant" && !closure ? callBuiltIn(this, callee.value, args) : undefined;
    if (known) return known;
    const why = closure
      ? "it is passed to a recursive function"
      : `it is passed to ${name}, whose code is not followed`;
    return this.handOver([callee, ...(self ? [self] : []), ...args], why, closure !== undefined);
  }

  /** Gives values to code that is not followed. */
  handOver(terms: readonly Term[], why: string, isPure = false): Term {
    for (const term of terms) this.use(term, why);
    const mayChange = ({ value }: Option): boolean => value.is !== "constant" && value.is !== "computed";
    if (terms.some((term) => optionsOf(term).some(mayChange))) this.mutates = true;
    this.hazard();
    return isPure ? UNKNOWN : this.outside();
  }

  escape(closure: Closure): void {
    if (this.escaped.has(closure)) return;
    this.escaped.add(closure);
    this.mutates = true;
    // For good, since it may read a variable after any later assignment.
    this.widens++;
    this.hazard();
    this.use(this.enter(closure, ANY_ARGUMENTS, UNKNOWN), "a function that is not followed returns it");
  }

  /** Says whether a term holds a function, which whoever gets the term may call. */
  releaseFunctions(term: Term): boolean {
    let found = false;
    trace(term, "", (leaf) => {
      const isCode = leaf.is === "function" || (leaf.is === "constant" && typeof leaf.value === "function");
      found ||= isCode;
      if (isCode || leaf.is === "constant") this.release(leaf);
    });
    return found;
  }

  private enter({ node, scope: outer }: Closure, args: readonly Term[], self: Term | undefined): Term {
    const { here, outer: reached, at } = this;
    const named = new Scope(outer);
    const scope = new Scope(named);
    if (node.type === "FunctionExpression" && node.id)
      this.declare(named, [node.id.name], { is: "function", node, scope: outer });
    if (node.type !== "ArrowFunctionExpression") this.declare(named, ["this"], self);
    if (node.type !== "ArrowFunctionExpression") this.declare(named, ["arguments"]);
    this.declare(scope, varsIn(node), UNKNOWN);
    this.declare(scope, node.params.flatMap(namesIn));
    const frame: Frame = { node, returns: [], yields: [] };
    this.frames.push(frame);
    [this.outer, this.here] = [and(reached, here), ALWAYS];
    for (const [index, parameter] of node.params.entries()) {
      if (parameter.type === "RestElement")
        this.bind(parameter.argument, list(anyOf(...args.slice(index))), scope, true);
      else this.bind(parameter, args[index] ?? UNDEFINED, scope, true);
    }
    const body = node.body as Node;
    // A generator or an async function goes on while its caller does.
    if (node.generator || node.async) {
      this.mutates = true;
      if (this.frames.length > 1) this.widens++;
    }
    if (body.type === "BlockStatement") execute(this, body, scope);
    const last = body.type === "BlockStatement" ? UNDEFINED : evaluate(this, body, scope);
    const goesOn = this.here !== NEVER || body.type !== "BlockStatement" || frame.returns.length === 0;
    const result = choice([...frame.returns, ...(goesOn ? [{ when: this.here, value: last }] : [])]);
    this.frames.pop();
    [this.outer, this.here, this.at] = [reached, here, at ?? this.at];
    if (node.async) this.outside();
    if (this.frames.length > 0 && (node.generator || node.async))
      return this.handOver([result, ...frame.yields], "a generator or an async function gives it", true);
    return node.generator ? list(anyOf(...frame.yields)) : result;
  }
}
