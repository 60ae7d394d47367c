import { BoundedMap, cached, runtime } from "@hibana/runtime";
import type { PartPath } from "./borrowing.ts";

// biome-ignore lint/complexity/noBannedTypes: any function or class at all, as `typeof` narrows to
export type Callable = Function;

/** The name by which shipped code reaches its `Support`. */
export const SUPPORT = "$hibana";

/** A function or class as JavaScript that stands alone, laid out on the same lines as in the user's file. */
export interface Code {
  /** The text of a `Factory`. */
  readonly factory: string;
  readonly file: string;
  /** The line of the file on which the function starts. */
  readonly line: number;
  /** What it captures, as the user wrote it. */
  readonly variables: readonly string[];
  /** For each variable, whether the code can only read the collection that it holds. */
  readonly readOnly: readonly boolean[];
  /** The parts of its arguments that it might keep, change or hand on. */
  readonly escaping: readonly PartPath[];
  /** Whether it might change any object at all, and whether it plainly changes one that it captured. */
  readonly changesObjects: boolean;
  readonly changesCaptures: boolean;
  /** The properties that it assigns to by name. "*" stands for a call such as `x.set(options)`. */
  readonly writtenNames: readonly string[];
  /** Whether it is a generator that keeps no hold on what it yields. */
  readonly yieldsOnlyNew: boolean;
  readonly isClass: boolean;
  readonly hasPrivateMembers: boolean;
}

export interface Support {
  /** What a class extends, and its computed keys. */
  readonly parent: unknown;
  readonly keys: readonly unknown[];
  /** Stands in for a captured variable as the target of an assignment. */
  guard(variable: string, value: unknown): { value: unknown };
  /** Stands in for `process.env` where a name is computed. */
  environment(namesOnDriver: string): NodeJS.ProcessEnv;
  /** Steps to run once the variables are bound. */
  readonly later: (() => void)[];
}

type Factory = (support: Support) => [fn: Callable, bind: (values: readonly unknown[]) => void];

const MAX_COMPILED = 4096;
const compiled = new BoundedMap<string, { code: Code; factory: Factory }>(MAX_COMPILED);

/** Compiles each text once, so that a closure shipped again keeps its optimised machine code. */
export function compile(json: string): { code: Code; factory: Factory } {
  return cached(compiled, json, () => {
    const code = JSON.parse(json) as Code;
    const options = { filename: runtime.scriptName(code.file), lineOffset: Math.max(0, code.line - 2) };
    return { code, factory: process.getBuiltinModule("node:vm").runInThisContext(code.factory, options) };
  });
}
