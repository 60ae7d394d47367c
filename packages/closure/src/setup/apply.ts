import { runtime } from "@hibana/runtime";
import { UnshippableError } from "../errors.ts";
import { loadExport, ownDefaults, prepare, WHOLE_NAMESPACE } from "../modules.ts";
import { open } from "../open.ts";
import type { Shipment } from "../shipment.ts";
import { packageStates } from "./currency.ts";
import { type Invocation, USE_SETUP } from "./journal.ts";
import { useLocale } from "./locale.ts";

export interface ThreadStep {
  readonly id: string;
  readonly folder: string;
  readonly epoch: number;
  readonly label: string;
  /** Its invocations, if they can be repeated. */
  readonly shipment?: Shipment;
}

/** What a thread must do to be like the driver. */
export interface ThreadSetup {
  /** A string is a module to import. */
  readonly steps: readonly (ThreadStep | string)[];
  /** Absent where the thread is sure to have the driver's. */
  readonly timeZone: string | undefined;
  readonly locale: string | undefined;
  readonly ownDefaults: typeof ownDefaults;
}

const done = new Set<string>();
let timeZone: string | undefined;

async function repeat({ folder, epoch, label, shipment }: ThreadStep): Promise<void> {
  const state = packageStates.get(folder) ?? { epoch: 0, label };
  packageStates.set(folder, epoch > state.epoch ? Object.assign(state, { epoch, label }) : state);
  if (!shipment) return;
  try {
    await prepare(shipment.modules);
    for (const [fn, self, args] of open(shipment).value as Invocation[])
      await Reflect.apply(fn as () => unknown, self, args);
  } catch (error) {
    // Tasks that do not use the package can still run.
    const reason = `${label} failed when a thread repeated it (${error})`;
    state.fault ??= new UnshippableError({ variable: label.split("`")[1], reason, remedy: USE_SETUP });
  }
}

/** Does what this thread has not done yet. */
export async function applySetup(setup: ThreadSetup): Promise<void> {
  if (setup.timeZone !== undefined && setup.timeZone !== timeZone) runtime.setTimeZone(setup.timeZone);
  timeZone = setup.timeZone ?? timeZone;
  if (setup.locale !== undefined) useLocale(setup.locale);
  Object.assign(ownDefaults, setup.ownDefaults);
  for (const step of setup.steps) {
    if (typeof step === "string") {
      await loadExport({ module: step, export: WHOLE_NAMESPACE });
    } else if (!done.has(step.id)) {
      done.add(step.id);
      await repeat(step);
    }
  }
}
