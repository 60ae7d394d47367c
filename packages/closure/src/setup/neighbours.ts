import { isDeepStrictEqual } from "node:util";
import { cached, orElse } from "@hibana/runtime";
import { namespaces, required } from "../modules.ts";
import { isObject, knownOrigin, type Origin } from "../origins.ts";
import { packagesBehind } from "./effects.ts";
import { type Invocation, packageFolderOf } from "./journal.ts";
import { VisibleState } from "./state.ts";

type Root = readonly [value: unknown, origin: Origin];

/** Static accessors, as luxon's `Settings` has, hide their values from `VisibleState`. */
function watchAccessors([type, origin]: Root): (() => Invocation[])[] {
  if (typeof type !== "function") return [];
  return Object.entries(Object.getOwnPropertyDescriptors(type)).flatMap(([key, { get, set }]) => {
    if (!get || !set) return [];
    const read = (): unknown => orElse(() => get.call(type));
    const before = read();
    return (): Invocation[] => (isDeepStrictEqual(before, read()) ? [] : [[Reflect.set, null, [origin, key, read()]]]);
  });
}

/**
 * Watches the other packages that a call into `folder` may set up: those that it is handed and, if its name speaks of
 * set-up, those that it depends on. The result gives the changes to each since.
 */
export function watchNeighbours(
  folder: string,
  args: readonly unknown[],
  isNamed: boolean,
): () => [folder: string, changes: Invocation[]][] {
  const roots = new Map<string, Root[]>();
  function add(value: unknown): void {
    const origin = isObject(value) ? knownOrigin(value) : undefined;
    const other = packageFolderOf(origin?.ref?.module);
    if (origin && other && other !== folder) cached(roots, other, () => []).push([value, origin]);
  }
  args.forEach(add);
  for (const [module, exports] of isNamed ? [...namespaces, ...required] : []) {
    const other = packageFolderOf(module);
    if (!other || other === folder || !packagesBehind(folder).has(other)) continue;
    [exports, ...Object.values(exports ?? {})].forEach(add);
  }
  const watched = Array.from(roots, ([other, values]) => ({
    other,
    state: new VisibleState(values),
    accessors: values.flatMap(watchAccessors),
  }));
  return () =>
    watched.flatMap(({ other, state, accessors }) => {
      const changes = [...state.changes(), ...accessors.flatMap((changed) => changed())];
      return changes.length > 0 ? [[other, changes]] : [];
    });
}
