import { cached } from "@hibana/runtime";
import { instrumentation } from "./instrumentation.ts";
import { type Shippable, shipAs } from "./shipment.ts";

const factory = { module: "@hibana/closure/recipes", export: "rebuild" };
const handles = new WeakMap<object, Shippable>();

export function rebuild(recipe: () => unknown): unknown {
  return recipe();
}

/** A schema travels as the expression that built it. */
export function recipeHandle(value: object): Shippable | undefined {
  const recipe = instrumentation.recipes.get(value);
  return recipe && cached(handles, value, () => ({ [shipAs]: () => ({ factory, args: [recipe] }) }));
}
