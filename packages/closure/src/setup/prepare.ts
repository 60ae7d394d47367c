import { cached } from "@hibana/runtime";
import { UnshippableError } from "../errors.ts";
import { isUserCode, portableOf } from "../functions.ts";
import { USER_SCRIPT } from "../locations.ts";
import { shipAlone } from "../ship.ts";
import { uniqueId } from "../symbols.ts";
import type { ThreadStep } from "./apply.ts";
import { conductOf } from "./conduct.ts";
import { filesOf, isSealed, mentionsWayOut, packagesBehind } from "./effects.ts";
import {
  BUILT_INS,
  describe,
  type Invocation,
  journal,
  packageFolderOf,
  type SetupStep,
  USE_SETUP,
  usedPackages,
} from "./journal.ts";

interface Prepared {
  readonly forThreads: ThreadStep;
  /** Why threads cannot do it, if so. */
  readonly obstacle?: string;
  /** Keeps alive the classes that it uses. */
  readonly classes?: readonly object[];
}

const prepared = new WeakMap<SetupStep, Prepared>();

/** Whether the package may have called one of the user's functions that has an outside effect. */
function passesEffect({ repeat: [[, , args]] }: SetupStep): boolean {
  return args.some((arg) => {
    if (typeof arg !== "function" || !isUserCode(arg)) return false;
    if (mentionsWayOut(portableOf(arg)?.code.factory ?? "")) return true;
    return shipAlone(arg).shipment.modules.some(({ module }) =>
      /^(bun|node:(fs|net|http|child|dgram|tls))/.test(module),
    );
  });
}

function canRepeat(step: SetupStep): boolean {
  const { ran, target } = step;
  if (ran === undefined) return true;
  if (ran !== "module" && passesEffect(step)) return false;
  return (ran !== "module" && conductOf(ran).isSelfContained) || isSealed(target.ref?.module as string);
}

/** Ships the arguments as they were before the step marked them. */
function shipUnmarked({ marks }: SetupStep, calls: readonly Invocation[]): ReturnType<typeof shipAlone> {
  const properties = marks.map(([holder, key]) => Object.getOwnPropertyDescriptor(holder, key));
  for (const [holder, key] of marks) Reflect.deleteProperty(holder, key);
  try {
    return shipAlone(calls);
  } finally {
    for (const [i, [holder, key]] of marks.entries())
      if (properties[i]) Object.defineProperty(holder, key, properties[i]);
  }
}

function prepareStep(step: SetupStep): Prepared {
  const forThreads = { id: uniqueId(), folder: step.folder, epoch: step.epoch, label: describe(step) };
  try {
    const calls = canRepeat(step) ? step.repeat : step.copy;
    if (!calls) return { forThreads, obstacle: "may have an outside effect, such as a request, so it is not repeated" };
    const { shipment, classes } = shipUnmarked(step, calls);
    return { forThreads: { ...forThreads, shipment }, classes };
  } catch (error) {
    if (!(error instanceof UnshippableError)) throw error;
    return { forThreads, obstacle: `cannot be repeated (${error.reason})` };
  }
}

/** A module that is imported for its effect may also be a plugin for a package that it depends on. */
function matters({ folder, ran }: SetupStep, used: ReadonlySet<string>): boolean {
  if (folder === BUILT_INS || used.has(folder)) return true;
  const isBehind = used.values().some((root) => packagesBehind(root).has(folder));
  return isBehind || (ran === "module" && used.size > 0 && !packagesBehind(folder).isDisjointFrom(used));
}

/** Whether it may have set up a package that it depends on, in a way that did not show. */
function mayReach({ folder, ran, isRequired }: SetupStep, used: ReadonlySet<string>): boolean {
  return isRequired && ran !== undefined && used.size > 0 && !packagesBehind(folder).isDisjointFrom(used);
}

function isLoadedAnyway({ ran, target }: SetupStep, used: ReadonlySet<string>): boolean {
  return ran === "module" && used.has(packageFolderOf(target.ref?.module) as string);
}

/** Refuses code that uses a package whose set-up threads will lack, unless the code repeats that itself. */
export function requireSetup(used: ReadonlySet<string>, mentions: (text: string) => boolean): void {
  for (const step of journal) {
    if (!step.isRequired || step.setupModule || !matters(step, used) || isLoadedAnyway(step, used)) continue;
    const { obstacle } = cached(prepared, step, prepareStep);
    if (obstacle === undefined || mentions(step.site.text)) continue;
    const reason = `The function uses a package that ${describe(step)} set up on the driver. That ${obstacle}`;
    throw new UnshippableError({ variable: step.site.text.split(".")[0], reason, remedy: USE_SETUP });
  }
}

export { noteDependents } from "./dependents.ts";
export { noteKnownSettings } from "./known-settings.ts";
export { refuseSetters } from "./setters.ts";

/** What a `setup` module does is left to it. It may have been loaded before, by an import. */
export function creditSetupModule(module: string, from: ReadonlySet<SetupStep>): void {
  const files = new Set(module.startsWith("file:") ? filesOf(module, (path) => USER_SCRIPT.test(path)) : []);
  for (const step of journal) {
    if (!from.has(step) || (step.site.isTopLevel && files.has(step.site.file))) step.setupModule ??= module;
  }
}

/** The steps that threads need, in order, with each of the `setup` modules in place of its own. */
export function stepsFor(modules: readonly string[]): (ThreadStep | string)[] {
  const steps = journal.flatMap((step): (ThreadStep | string)[] => {
    if (step.setupModule && modules.includes(step.setupModule)) return [step.setupModule];
    if (step.isRequired && isLoadedAnyway(step, usedPackages)) return [step.target.ref?.module as string];
    return matters(step, usedPackages) || mayReach(step, usedPackages)
      ? [cached(prepared, step, prepareStep).forThreads]
      : [];
  });
  return [...new Set([...modules.filter((module) => !steps.includes(module)), ...steps])];
}
