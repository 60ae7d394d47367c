import { expect, test } from "bun:test";
import { deepStrictEqual } from "node:assert/strict";
import {
  CodedColumn,
  ColumnStore,
  decodeBatch,
  encodeBatch,
  fromValues,
  hashKeys,
  NULL_CODE,
  recordsOf,
  rows,
  take,
  toValues,
} from "@hibana/records";
import * as fc from "fast-check";
import { anyBatch } from "./values.ts";

test("a coded column is, to every reader, the column of its values", async () => {
  const picks = fc.array(fc.option(fc.nat()), { minLength: 1, maxLength: 40 });
  const entries = anyBatch.filter((values) => values.length > 0);
  const property = fc.property(
    entries,
    picks,
    fc.boolean(),
    fc.boolean(),
    (dictionary, picked, isNullable, isShared) => {
      const codes = Int32Array.from(picked, (n) => (n === null && isNullable ? NULL_CODE : n % dictionary.length));
      const values = Array.from(codes, (code) => (code === NULL_CODE ? null : dictionary[code]));
      const column = new CodedColumn(fromValues(dictionary), codes, isNullable, isShared);
      const made = toValues(column);
      deepStrictEqual(made, values);
      const objects = made.filter((value) => typeof value === "object" && value !== null);
      expect(new Set(objects).size).toBe(objects.length);
      deepStrictEqual(recordsOf(decodeBatch(encodeBatch(rows(column)))), values);
      deepStrictEqual(hashKeys(column), hashKeys(fromValues(values)));
      const backwards = codes.map((_, row) => codes.length - 1 - row);
      deepStrictEqual(toValues(take(column, backwards)), values.toReversed());
      const store = new ColumnStore();
      for (const part of [column, fromValues(values), column]) store.append(part);
      deepStrictEqual(toValues(store.column), [...values, ...values, ...values]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 400 });
});
