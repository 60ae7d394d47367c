import { defineField, prototypeFor } from "../classes.ts";
import { generate, joined, memoized } from "../generate.ts";

// Loops generated for one shape each. Field names are user data, so they only ever appear as quoted strings.

type SplitFields = (values: readonly unknown[]) => unknown[][];

function splitter(accessors: readonly (string | number)[]): SplitFields {
  const count = accessors.length;
  const source = `(values) => {
    const length = values.length;
    ${joined(count, (i) => `const field${i} = new Array(length);`, "\n")}
    for (let row = 0; row < length; row++) {
      const value = values[row];
      ${joined(count, (i) => `field${i}[row] = value[${JSON.stringify(accessors[i])}];`, "\n")}
    }
    return [${joined(count, (i) => `field${i}`)}];
  }`;
  return generate("split-fields", source);
}

/** Whether arrays of this length are short enough to be spelt out in generated code. */
export function fitsLiteral(arity: number): boolean {
  return arity <= 64;
}

const tupleSplitters: SplitFields[] = [];

export function tupleSplitter(arity: number): SplitFields {
  tupleSplitters[arity] ??= splitter(Array.from({ length: arity }, (_, index) => index));
  return tupleSplitters[arity];
}

export const objectSplitter: (fields: string) => SplitFields = memoized((fields) => splitter(JSON.parse(fields)));

type BuildInstances = (
  lanes: unknown[][],
  length: number,
  prototype: object | null,
  define: typeof defineField,
) => unknown[];

const instanceBuilders = memoized((classId) =>
  memoized((fields): BuildInstances => {
    const prototype = prototypeFor(classId);
    const assignments = (JSON.parse(fields) as string[]).map((name, i) =>
      prototype && name in prototype
        ? `define(value, ${JSON.stringify(name)}, field${i}[row]);`
        : `value[${JSON.stringify(name)}] = field${i}[row];`,
    );
    const source = `([${joined(assignments.length, (i) => `field${i}`)}], length, prototype, define) => {
      const values = new Array(length);
      for (let row = 0; row < length; row++) {
        const value = Object.create(prototype);
        ${assignments.join("\n")}
        values[row] = value;
      }
      return values;
    }`;
    return generate("build-instances", source);
  }),
);

export function buildInstances(classId: string, fields: string, lanes: unknown[][], length: number): unknown[] {
  return instanceBuilders(classId)(fields)(lanes, length, prototypeFor(classId), defineField);
}
