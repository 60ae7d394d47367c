import { types } from "node:util";
import { isUserCode } from "../functions.ts";
import { isObject, knownOrigin, type Origin } from "../origins.ts";
import { type Invocation, packageFolderOf } from "./journal.ts";

const MAX_DEPTH = 4;
const MAX_PROPERTIES = 5000;

interface Seen {
  readonly object: object;
  readonly origin: Origin;
  readonly depth: number;
  readonly properties: ReadonlyMap<unknown, unknown>;
}

/** No getter runs. A collection's entries count as its properties. */
function propertiesOf(object: object): Map<unknown, unknown> {
  if (types.isMap(object) || types.isSet(object)) return new Map(object.entries());
  const properties = new Map<unknown, unknown>();
  for (const key of Object.getOwnPropertyNames(object)) {
    properties.set(key, Object.getOwnPropertyDescriptor(object, key)?.value);
  }
  return properties;
}

/** What can be seen of a package from its exports, at one moment. */
export class VisibleState {
  private readonly seen: Seen[] = [];

  constructor(roots: readonly (readonly [value: unknown, origin: Origin])[]) {
    const folder = packageFolderOf(roots[0][1].ref?.module);
    const visited = new Set<unknown>();
    let size = 0;
    const visit = (object: unknown, origin: Origin, depth: number): void => {
      if (!isObject(object) || visited.has(object) || size > MAX_PROPERTIES) return;
      visited.add(object);
      const known = knownOrigin(object);
      const isForeign = known !== undefined && packageFolderOf(known.ref?.module) !== folder;
      if (isForeign || types.isProxy(object) || ArrayBuffer.isView(object)) return;
      if (typeof object === "function" && isUserCode(object)) return;
      const properties = propertiesOf(object);
      size += properties.size;
      this.seen.push({ object, origin, depth, properties });
    };
    for (const [value, origin] of roots) visit(value, origin, 1);
    for (const { object, origin, depth, properties } of this.seen) {
      if (depth === MAX_DEPTH || types.isMap(object) || types.isSet(object)) continue;
      for (const [key, value] of properties) if (isObject(value)) visit(value, origin.member(key as string), depth + 1);
    }
  }

  /** The calls that would make the changes that have happened since. */
  changes(): Invocation[] {
    return this.seen.flatMap(({ object, origin, properties }) => {
      const [put, remove] = types.isMap(object)
        ? [Map.prototype.set, Map.prototype.delete]
        : types.isSet(object)
          ? [Set.prototype.add, Set.prototype.delete]
          : [];
      const now = propertiesOf(object);
      const changes: Invocation[] = [];
      for (const key of properties.keys()) {
        if (!now.has(key))
          changes.push(remove ? [remove, origin, [key]] : [Reflect.deleteProperty, null, [origin, key]]);
      }
      for (const [key, value] of now) {
        if (properties.has(key) && Object.is(properties.get(key), value)) continue;
        changes.push(put ? [put, origin, [key, value]] : [Reflect.set, null, [origin, key, value]]);
      }
      return changes;
    });
  }
}
