import { pairsOf, valuesOf } from "@hibana/records";
import type { Cursor, Operation } from "../contract/operator.ts";
import { expand } from "../cursor.ts";
import { PermanentError } from "../failures.ts";
import type { FieldPath } from "../plan/demand.ts";

export const ORDER_MATTERS = "These totals join text, so the stage runs again with its records in their order.";

/** Whether `+` takes the parts at these paths as numbers, so that their order does not matter. */
export function addsNumbers(total: unknown, paths: readonly FieldPath[]): boolean {
  return paths.every((path) => {
    const part = path.reduce((value, name) => (value as Record<string, unknown> | undefined)?.[name], total);
    return typeof part !== "string" && Object(part) !== part;
  });
}

/** Passes on running results that were made of records in another order, and fails if that could show. */
export function checkAddends({ inputs, partition, options }: Operation<readonly FieldPath[]>): Cursor {
  return expand(inputs[0].read(partition, { pairs: true }), (batch) => {
    if (valuesOf(pairsOf(batch).values).every((total) => addsNumbers(total, options))) return [batch];
    throw new PermanentError(ORDER_MATTERS);
  });
}
