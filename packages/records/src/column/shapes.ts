import { defineField, prototypeFor } from "../classes.ts";
import { generate, joined, memoized } from "../generate.ts";

// Loops generated for one shape each. Field names are user data, so they only ever appear as quoted strings.

type Split = (values: readonly unknown[]) => unknown[][];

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

/** Whether arrays of this length are short enough to be spelt out in generated code. */
export function fitsLiteral(arity: number): boolean {
  return arity <= 64;
}

const tupleSplitters: Split[] = [];

export function tupleSplitter(arity: number): Split {
  tupleSplitters[arity] ??= splitter(Array.from({ length: arity }, (_, index) => index));
  return tupleSplitters[arity];
}

export const objectSplitter: (fields: string) => Split = memoized((fields) => splitter(JSON.parse(fields)));

type Build = (lanes: unknown[][], length: number, prototype: object | null, define: typeof defineField) => unknown[];

const instanceBuilders = memoized((classId) =>
  memoized((fields): Build => {
    const prototype = prototypeFor(classId);
    const assignments = (JSON.parse(fields) as string[]).map((name, i) =>
      prototype && name in prototype
        ? `define(value, ${JSON.stringify(name)}, lane${i}[row]);`
        : `value[${JSON.stringify(name)}] = lane${i}[row];`,
    );
    return generate(`([${joined(assignments.length, (i) => `lane${i}`)}], length, prototype, define) => {
      const values = new Array(length);
      for (let row = 0; row < length; row++) {
        const value = Object.create(prototype);
        ${assignments.join("\n")}
        values[row] = value;
      }
      return values;
    }`);
  }),
);

export function buildInstances(classId: string, fields: string, lanes: unknown[][], length: number): unknown[] {
  return instanceBuilders(classId)(fields)(lanes, length, prototypeFor(classId), defineField);
}
