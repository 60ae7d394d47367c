import { defineField, prototypeFor } from "../classes.ts";
import { generate, joined, memoized } from "../generate.ts";

// Loops generated for one shape each. Field names are user data, so they only ever appear as quoted strings.

type Split = (values: readonly unknown[]) => unknown[][];
type Build = (lanes: ReadonlyArray<readonly unknown[]>, length: number) => unknown[];

function splitter(accessors: readonly (string | number)[]): Split {
  const count = accessors.length;
  return generate(`(values) => {
    const length = values.length;
    ${joined(count, (i) => `const lane${i} = new Array(length);`, "\n")}
    for (let row = 0; row < length; row++) {
      const value = values[row];
      ${joined(count, (i) => `lane${i}[row] = value[${JSON.stringify(accessors[i])}];`, "\n")}
    }
    return [${joined(count, (i) => `lane${i}`)}];
  }`);
}

function builderSource(count: number, makeValue: string): string {
  return `(lanes, length, prototype, define) => {
    const [${joined(count, (i) => `lane${i}`)}] = lanes;
    const values = new Array(length);
    for (let row = 0; row < length; row++) {
      ${makeValue}
      values[row] = value;
    }
    return values;
  }`;
}

const ARITY_LIMIT = 64;

function byArity<Value>(make: (arity: number) => Value): (arity: number) => Value {
  const made = new Array<Value | undefined>(ARITY_LIMIT + 1);
  return (arity) => {
    made[arity] ??= make(arity);
    return made[arity];
  };
}

export function fitsLiteral(arity: number): boolean {
  return arity <= ARITY_LIMIT;
}

export const tupleSplitter: (arity: number) => Split = byArity((arity) =>
  splitter(Array.from({ length: arity }, (_, index) => index)),
);

export const tupleBuilder: (arity: number) => Build = byArity((arity) =>
  generate(builderSource(arity, `const value = [${joined(arity, (i) => `lane${i}[row]`)}];`)),
);

/** Builds equally long arrays straight from a typed array. */
export const vectorBuilder: (arity: number) => (numbers: ArrayLike<unknown>, length: number) => unknown[] = byArity(
  (arity) =>
    generate(`(numbers, length) => {
      const values = new Array(length);
      for (let row = 0, at = 0; row < length; row++, at += ${arity}) {
        values[row] = [${joined(arity, (i) => `numbers[at + ${i}]`)}];
      }
      return values;
    }`),
);

export const objectSplitter: (fields: string) => Split = memoized((fields) => splitter(JSON.parse(fields)));

type BuildInstances = (
  ...args: [...Parameters<Build>, prototype: object | null, define: typeof defineField]
) => unknown[];

const builders = memoized((classId) =>
  memoized((fields): BuildInstances => {
    const prototype = prototypeFor(classId);
    const names = JSON.parse(fields) as string[];
    const quoted = names.map((name) => JSON.stringify(name));
    const property = (i: number): string => `${names[i] === "__proto__" ? `[${quoted[i]}]` : quoted[i]}: lane${i}[row]`;
    const assignment = (i: number): string =>
      prototype && names[i] in prototype
        ? `define(value, ${quoted[i]}, lane${i}[row]);`
        : `value[${quoted[i]}] = lane${i}[row];`;
    const makeValue =
      prototype === Object.prototype
        ? `const value = { ${joined(names.length, property)} };`
        : `const value = Object.create(prototype); ${joined(names.length, assignment, " ")}`;
    return generate(builderSource(names.length, makeValue));
  }),
);

export function objectBuilder(classId: string, fields: string): Build {
  return (lanes, length) => builders(classId)(fields)(lanes, length, prototypeFor(classId), defineField);
}
