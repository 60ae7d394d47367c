import { UnshippableError } from "../errors.ts";

/** How far this thread has set up each package, by its folder on the driver. */
export const packageStates = new Map<string, { epoch: number; label: string; fault?: UnshippableError }>();

/** A thread has one instance of a package, so it cannot run a function under settings that have since been replaced. */
export function assertCurrent(epochs: ReadonlyMap<string, number>): void {
  for (const [folder, epoch] of epochs) {
    const state = packageStates.get(folder);
    if (state?.fault) throw state.fault;
    if (!state || state.epoch <= epoch) continue;
    throw new UnshippableError({
      variable: state.label.split(/[`.]/)[1],
      reason: `${state.label} changed a package's settings after an operator that uses the package was called, and a task cannot have both`,
      remedy: "Change the settings first, call the operator again, or cache its result before the change.",
    });
  }
}
