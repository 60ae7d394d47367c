import { type Demand, demandOf } from "@hibana/task";
import type { Fields } from "../fields.ts";

/** The values that were seen at one place in the records. */
export interface Shape {
  readonly kinds: Set<"string" | "number" | "null" | "true" | "false">;
  /** Of its objects, in an order that each of them follows. A name that is not demanded may come twice. */
  members?: Member[] | undefined;
  items?: Shape | undefined;
  /** Whether its objects have too many names to spell out. */
  isOpen?: boolean;
}

export interface Member {
  readonly name: string;
  /** With its quotes, as the file spells it. */
  readonly key: string;
  readonly shape: Shape;
  isOptional: boolean;
}

/** Each mark, with the spaces that the file's writer puts around it. */
export interface Spacing {
  readonly open: string;
  readonly colon: string;
  readonly comma: string;
  readonly close: string;
}

/** Larger code is not optimised. */
const MAX_MEMBERS = 300;
const MAX_UNDEMANDED_MEMBERS = 40;
const MAX_DEPTH = 8;
const MAX_KEY_LENGTH = 200;

export const emptyShape = (): Shape => ({ kinds: new Set() });

export function spacingOf(line: string): Spacing {
  const marks = line.replace(/\\./g, "").replace(/"[^"]*"/g, '""');
  const spaced = (pattern: RegExp, otherwise: string): string => pattern.exec(marks)?.[0] ?? otherwise;
  const colon = spaced(/ ?: ?/, ":");
  const comma = spaced(/ ?, ?/, colon.endsWith(" ") ? ", " : ",");
  return { open: spaced(/^\{ ?/, "{"), colon, comma, close: spaced(/ ?\}$/, "}") };
}

/** Python escapes all but ASCII. */
function keyIn(line: string, name: string): string {
  const key = JSON.stringify(name);
  const escaped = key.replace(/[\u007f-\uffff]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return escaped === key || line.includes(key) ? key : escaped;
}

/** Widens shapes to fit records. */
export class ShapeLearner {
  readonly root = emptyShape();
  #members = 0;

  learn(record: unknown, line: string, demand: Demand): void {
    this.#value(this.root, record, line, demand, 0);
  }

  /** Fields of a value that is demanded whole are left to the library, as if they were not demanded. */
  #value(shape: Shape, value: unknown, line: string, demand: Demand | undefined, depth: number): void {
    if (typeof value === "string") shape.kinds.add("string");
    else if (value === null || typeof value === "boolean") shape.kinds.add(`${value}`);
    else if (typeof value !== "object") shape.kinds.add("number");
    else if (depth > MAX_DEPTH) return;
    else if (Array.isArray(value)) {
      shape.items ??= emptyShape();
      for (const item of value.slice(0, 4)) this.#value(shape.items, item, line, undefined, depth + 1);
    } else if (!shape.isOpen) this.#object(shape, value as Fields, line, demand === true ? undefined : demand, depth);
  }

  #object(shape: Shape, value: Fields, line: string, demand: Demand | undefined, depth: number): void {
    const isFirst = !shape.members;
    shape.members ??= [];
    const { members } = shape;
    let next = 0;
    for (const [name, field] of Object.entries(value)) {
      const inner = demand && demandOf(demand, name);
      let index = members.findIndex((member, at) => at >= next && member.name === name);
      // A name that is not demanded gets a second place, rather than pass a demanded one that is yet to come.
      const isAwaited = (member: Member): boolean =>
        !!demand && demandOf(demand, member.name) !== undefined && Object.hasOwn(value, member.name);
      if (index < 0 || (inner === undefined && members.slice(next, index).some(isAwaited))) {
        if (!demand && members.length >= MAX_UNDEMANDED_MEMBERS) {
          this.#members -= members.length;
          Object.assign(shape, { members: undefined, isOpen: true });
          return;
        }
        const isOutOfOrder = inner !== undefined && members.some((member) => member.name === name);
        if (isOutOfOrder || name === "__proto__" || name.length > MAX_KEY_LENGTH || this.#members >= MAX_MEMBERS)
          return;
        this.#members++;
        index = next;
        members.splice(index, 0, { name, key: keyIn(line, name), shape: emptyShape(), isOptional: !isFirst });
      }
      for (; next < index; next++) members[next].isOptional = true;
      this.#value(members[next++].shape, field, line, inner, depth + 1);
    }
    for (; next < members.length; next++) members[next].isOptional = true;
  }
}
