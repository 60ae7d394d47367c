import { isDeepStrictEqual } from "node:util";
import { type Namespace, namespaces, required } from "../modules.ts";
import { exportOrigin, type Origin } from "../origins.ts";
import { epochOf, type Invocation, packageFolderOf, WITH_KNOWN_SETTINGS } from "./journal.ts";
import { add, copyOptions } from "./record.ts";

// The libraries whose values are records have settings that can be read and that are safe to copy. So these reach
// threads even if they were changed where the transform cannot see, as in another package.

type Holder = Record<string, unknown> & { config?(): Namespace };

const lastSeen = new WeakMap<Holder, { readonly settings: Namespace; readonly epoch: number }>();

function settingsOf(holder: Holder): Namespace {
  if (holder.prototype && "_isBigNumber" in (holder.prototype as object)) return holder.config?.() ?? {};
  const properties = Object.entries(Object.getOwnPropertyDescriptors(holder));
  const names = properties.flatMap(([name, { writable, set }]) =>
    set || (writable && name !== "prototype") ? name : [],
  );
  return Object.fromEntries(
    names.map((name) => [name, holder[name]]).filter(([, value]) => typeof value !== "function"),
  );
}

function noteChanges(module: string, holder: Holder, target: Origin): void {
  const [settings] = copyOptions([settingsOf(holder)]) as Namespace[];
  const before = lastSeen.get(holder);
  const changed = Object.entries(settings).filter(
    ([name, value]) => !before || !isDeepStrictEqual(before.settings[name], value),
  );
  if (changed.length > 0) {
    const options = Object.fromEntries(changed);
    const repeat: Invocation[] = [
      "DECIMAL_PLACES" in settings
        ? [target.member("config"), target, [options]]
        : [Object.assign, null, [target, options]],
    ];
    const site = { file: module, line: 1, text: changed[0][0], statement: "", isTopLevel: false, isIndirect: true };
    const folder = packageFolderOf(module) as string;
    const step = { site, target, folder, ran: undefined, repeat, copy: repeat, marks: [], isRequired: false };
    add(step, true, before?.epoch === epochOf(module));
  }
  lastSeen.set(holder, { settings, epoch: epochOf(module) });
}

export function noteKnownSettings(): void {
  for (const [module, exports] of [...namespaces, ...required] as [string, Namespace][]) {
    if (!WITH_KNOWN_SETTINGS.test(module)) continue;
    const holder = exports.Settings ?? exports.default ?? exports;
    const target = typeof holder === "function" && exportOrigin(holder);
    if (target) noteChanges(module, holder as unknown as Holder, target);
  }
}
