import { instrumentation } from "./instrumentation.ts";
import { type Shippable, shipAs } from "./shipment.ts";

const handles = new WeakMap<object, Shippable>();

export function rebuild(recipe: () => unknown): unknown {
  return recipe();
}

/** A schema travels as the expression that built it. */
export function recipeHandle(value: object): Shippable | undefined {
  const recipe = instrumentation.recipes.get(value);
  if (recipe && !handles.has(value)) {
    const factory = { module: "@hibana/closure/recipes", export: "rebuild" };
    handles.set(value, { [shipAs]: () => ({ factory, args: [recipe] }) });
  }
  return handles.get(value);
}
