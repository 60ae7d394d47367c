import { isDeepStrictEqual, types } from "node:util";
import { orElse } from "@hibana/runtime";
import { isUserCode } from "../functions.ts";
import { instrumentation, type UserFile } from "../instrumentation.ts";
import { COMMONJS_EXPORTS, namespaces, WHOLE_NAMESPACE } from "../modules.ts";
import {
  exportOrigin,
  indexNewModules,
  isObject,
  knownOrigin,
  noteGiven,
  Origin,
  resolveModule,
  searchAgain,
} from "../origins.ts";
import { CONFIGURING_NAME } from "../transform/setup.ts";
import { conductOf } from "./conduct.ts";
import {
  BUILT_IN_MEMBER,
  BUILT_INS,
  epochs,
  type Invocation,
  journal,
  loadedPackages,
  packageFolderOf,
  type SetupStep,
  type Site,
} from "./journal.ts";
import { watchNeighbours } from "./neighbours.ts";
import { VisibleState } from "./state.ts";

/** A step that gives a package something new, and so changes no answer that it gave before. */
const ADDING_NAME = /^(extend|use|register|add|define|install|plugin|mixin|enable)/;
/** How often a statement is watched in vain before it is left to run at full speed. */
const PATIENCE = 64;
/** How often a statement's value is sought among the members of exports. Exports themselves are always known. */
const MAX_SEARCHES = 2;
const MAX_COPIED_OBJECTS = 10_000;

const patience = new Map<Site, number>();
const misses = new Map<Site, number>();
const sitesWithVisibleChanges = new Set<Site>();
/** The last step to write each setting. */
const latest = new Map<string, SetupStep>();

function spend(site: Site, amount: number): void {
  patience.set(site, (patience.get(site) ?? PATIENCE) - amount);
}

/** The options as they are now, since the caller may fill the same object again. */
export function copyOptions(args: readonly unknown[]): unknown[] {
  const copies = new Map<unknown, unknown>();
  const copy = (value: unknown): unknown => {
    if (typeof value === "function" && !isUserCode(value)) noteGiven(value);
    if (
      !isObject(value) ||
      types.isProxy(value) ||
      instrumentation.recipes.has(value) ||
      knownOrigin(value) ||
      copies.size > MAX_COPIED_OBJECTS
    )
      return value;
    if (!Array.isArray(value) && Object.getPrototypeOf(value) !== Object.prototype) return value;
    if (copies.has(value)) return copies.get(value);
    const shell = Array.isArray(value) ? [] : {};
    copies.set(value, shell);
    const properties: PropertyDescriptorMap = Object.getOwnPropertyDescriptors(value);
    for (const property of Object.values(properties)) if ("value" in property) property.value = copy(property.value);
    return Object.defineProperties(shell, properties);
  };
  return args.map(copy);
}

/** Equal for two steps of which the later undoes the earlier, as two calls of `set({ precision })`. */
function settingOf(target: Origin, args: readonly unknown[]): string {
  const last = args.at(-1);
  const names = args.slice(0, -1).filter((arg) => !isObject(arg));
  return JSON.stringify([target, names.map(String), isObject(last) ? Object.keys(last) : null]);
}

export function add(step: Omit<SetupStep, "epoch">, replaces: boolean, outdatesOperators = replaces): void {
  const { folder, target, repeat, copy } = step;
  const setting = settingOf(target, repeat[0][2]);
  const earlier = latest.get(setting);
  const isRepeat = earlier && !copy?.length && isDeepStrictEqual(earlier.repeat, repeat);
  // A later statement may have changed the same setting by another route.
  const mayBeUndone =
    replaces && !earlier?.setupModule && journal.findLast((last) => last.folder === folder) !== earlier;
  if (isRepeat && !mayBeUndone) return;
  if (outdatesOperators && !isRepeat) epochs.set(folder, (epochs.get(folder) ?? 0) + 1);
  // A server may change a setting for each request.
  if (replaces && earlier && journal.length >= PATIENCE) journal.splice(journal.indexOf(earlier), 1);
  journal.push({ ...step, epoch: epochs.get(folder) ?? 0 });
  latest.set(setting, journal[journal.length - 1]);
}

interface Place {
  readonly value: object;
  readonly origin: Origin;
  readonly holder?: Place;
}

function rootsOf(place: Place): [unknown, Origin][] {
  if (place.holder) return rootsOf(place.holder);
  const module = place.origin.ref?.module as string;
  const exports = Object.entries(namespaces.get(module) ?? {});
  const others = exports.map(([name, value]): [unknown, Origin] => [value, new Origin({ module, export: name })]);
  return types.isModuleNamespaceObject(place.value)
    ? [...others, [null, place.origin]]
    : [[place.value, place.origin], ...others];
}

function call(site: Site, folder: string, place: Place, given: unknown[]): unknown {
  const { value: fn, origin, holder } = place;
  const name = origin.path.at(-1) ?? origin.ref?.export ?? "";
  const isNamed = CONFIGURING_NAME.test(name) || CONFIGURING_NAME.test(site.text);
  const args = copyOptions(given);
  const plugins = given.filter((arg) => typeof arg === "function" && !knownOrigin(arg)) as object[];
  const keys = plugins.map(Object.keys);
  const roots = rootsOf(place);
  const state = new VisibleState(roots);
  const changedNeighbours = watchNeighbours(folder, given, isNamed);
  const result = Reflect.apply(fn as () => unknown, holder?.value, given);

  const repeat: Invocation[] = [[origin, holder?.origin, args]];
  for (const [other, changes] of changedNeighbours()) {
    const step = { site, folder: other, marks: [], isRequired: true };
    if (changes.every(([put, , [, , value]]) => put === Reflect.set && !isObject(value))) {
      for (const change of changes) {
        const target = (change[2][0] as Origin).member(change[2][1] as string);
        add({ ...step, target, ran: undefined, repeat: [change], copy: [change] }, true);
      }
    } else {
      add({ ...step, target: origin, ran: fn, repeat, copy: undefined }, !ADDING_NAME.test(name));
    }
  }

  const changes = state.changes();
  if (changes.length > 0) sitesWithVisibleChanges.add(site);
  const { setsVariable, setsMember } = conductOf(fn);
  const isHidden = !sitesWithVisibleChanges.has(site) && (setsVariable || setsMember);
  const hasChanged = changes.length > 0 || isHidden;
  // A function that hands its work to another shows nothing but its name.
  const isLikeSetter = isNamed && (result === undefined || result === holder?.value);
  const seemsTo = isLikeSetter && !sitesWithVisibleChanges.has(site);
  if (!isNamed || !(hasChanged || isLikeSetter)) spend(site, isNamed ? 1 : PATIENCE / 8);
  if (!hasChanged && !seemsTo) return result;

  const isRequired = isNamed || setsVariable || setsMember;
  const marks = plugins.flatMap((plugin, i) =>
    Object.keys(plugin).flatMap((key) => (keys[i].includes(key) ? [] : [[plugin, key] as const])),
  );
  const copy = changes.length > 0 && !setsVariable ? changes : undefined;
  const replaces = hasChanged && (isNamed || isHidden) && !ADDING_NAME.test(name);
  add({ site, target: origin, folder, ran: fn, repeat, copy, marks, isRequired }, replaces);
  searchAgain(...roots[0]);
  return result;
}

function assign(
  site: Site,
  folder: string,
  { value: holder, origin }: Place,
  key: string | symbol,
  value: unknown,
): boolean {
  let property: PropertyDescriptor | undefined;
  for (let link = holder; link && !property; link = Object.getPrototypeOf(link)) {
    property = Object.getOwnPropertyDescriptor(link, key);
  }
  const [copy] = copyOptions([value]);
  if (!Reflect.set(holder, key, value)) return false;
  // A test that replaces one of the language's methods does not mean the engine to call its spy.
  if (folder === BUILT_INS && property && key !== "toJSON") return true;
  if (property && "value" in property && Object.is(property.value, value)) return true;
  const repeat: Invocation[] = [[Reflect.set, null, [origin, key, copy]]];
  const step = { site, target: origin.member(String(key)), folder, ran: property?.set, repeat, marks: [] };
  const isNewMethod = typeof value === "function" && !property;
  add(
    { ...step, copy: step.ran ? undefined : repeat, isRequired: folder !== BUILT_INS },
    !isNewMethod && folder !== BUILT_INS,
  );
  return true;
}

/** Lives for one statement, and passes on all that is done to it. */
function standIn(site: Site, folder: string, place: Place): object {
  return new Proxy(() => {}, {
    get(_, key) {
      const value = Reflect.get(place.value, key);
      const isPlace = isObject(value) && typeof key === "string";
      return isPlace ? standIn(site, folder, { value, origin: place.origin.member(key), holder: place }) : value;
    },
    set: (_, key, value) => assign(site, folder, place, key, value),
    defineProperty(shell, key, property) {
      if (!Reflect.defineProperty(place.value, key, property)) return false;
      const repeat: Invocation[] = [[Reflect.defineProperty, null, [place.origin, key, ...copyOptions([property])]]];
      const step = { site, target: place.origin.member(String(key)), folder, ran: undefined, marks: [] };
      if (folder !== BUILT_INS) add({ ...step, repeat, copy: repeat, isRequired: true }, true);
      // A proxy may report a fixed property only if its target has it.
      if (property.configurable === false) Reflect.defineProperty(shell, key, property);
      return true;
    },
    apply: (_, __, args) => call(site, folder, place, args),
  });
}

/** Gives what a statement should work on in place of `value`, which is `value` itself unless a package exports it. */
export function watch(site: Site, value: unknown): unknown {
  if ((patience.get(site) ?? PATIENCE) <= 0 || !isObject(value)) return value;
  const isSearched = (misses.get(site) ?? 0) < MAX_SEARCHES;
  if (isSearched || instrumentation.imports.length > 0) indexNewModules();
  const origin = isSearched ? exportOrigin(value) : knownOrigin(value);
  const folder = origin?.ref ? packageFolderOf(origin.ref.module) : origin && BUILT_INS;
  if (origin && folder && (origin.ref || BUILT_IN_MEMBER.test(site.text)))
    return standIn(site, folder, { value, origin });
  if (isSearched) misses.set(site, (misses.get(site) ?? 0) + 1);
  return value;
}

/** Notes a module that is loaded for what it does, not for what it exports. */
export function noteImport(site: Site, file: UserFile, specifier: string, how: "import" | "require"): void {
  const module = orElse(() => resolveModule(file, specifier, how));
  const folder = packageFolderOf(module);
  if (!module || !folder) return;
  if (!loadedPackages.has(module)) loadedPackages.set(module, journal.length);
  const target = new Origin({ module, export: how === "import" ? WHOLE_NAMESPACE : COMMONJS_EXPORTS });
  const repeat: Invocation[] = [[Object, null, [target]]];
  add({ site, target, folder, ran: "module", repeat, copy: undefined, marks: [], isRequired: false }, false);
}
