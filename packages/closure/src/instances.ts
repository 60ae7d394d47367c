import { types } from "node:util";
import { cached } from "@hibana/runtime";
import { copyIds, sealedPrototypes } from "./class-copies.ts";
import { MAKE_IT_THERE, Refusal } from "./errors.ts";
import { isNative, isUserCode, portableOf, textOf } from "./functions.ts";
import { KINDS_BY_PROTOTYPE, type ObjectKind, plainKind } from "./kinds.ts";
import { type Origin, ownConstructor, searchOrigin } from "./origins.ts";

const PRIVATE_ACCESS = /this\.#|__classPrivateField|__privateAdd/;
const AWAIT_IT = "Await it first, and capture the result.";
const kinds = new WeakMap<object, ObjectKind>();

export const PROXY = ["a Proxy", `Capture a plain copy of its data. ${MAKE_IT_THERE}`] as const;

export function classNameOf(prototype: object): string {
  return ownConstructor(prototype)?.name || Reflect.get(prototype, Symbol.toStringTag) || "an unnamed class";
}

/** Nothing for the user's prototypes, which travel by value. */
export function prototypeOrigin(prototype: object): Origin | undefined {
  const type = ownConstructor(prototype);
  return (type && isUserCode(type)) || copyIds.has(prototype) ? undefined : searchOrigin(prototype);
}

function hasPrivateMembers(prototype: object): boolean {
  const type = ownConstructor(prototype);
  if (type === undefined || copyIds.has(prototype)) return sealedPrototypes.has(prototype);
  return portableOf(type)?.code.hasPrivateMembers ?? PRIVATE_ACCESS.test(textOf(type));
}

function findKind(prototype: object): ObjectKind {
  const name = classNameOf(prototype);
  for (let link: object | null = prototype; link !== null; link = Object.getPrototypeOf(link)) {
    if (types.isProxy(link)) throw new Refusal(...PROXY);
    const kind = KINDS_BY_PROTOTYPE.get(link);
    if (kind) return kind;
    const type = ownConstructor(link);
    const isBuiltIn = prototypeOrigin(link)?.isBuiltIn || (type && isNative(type));
    if (
      isBuiltIn &&
      !(link instanceof Error && /^(Type|Range|Syntax|Reference|URI|Eval|Aggregate)Error$/.test(classNameOf(link)))
    ) {
      if (link === Promise.prototype) throw new Refusal("a Promise", AWAIT_IT);
      throw new Refusal(`an instance of ${name}, which holds state of the runtime,`, MAKE_IT_THERE);
    }
    if (hasPrivateMembers(link)) {
      throw new Refusal(
        `an instance of ${name}, whose #private members only its constructor can create,`,
        `Use ordinary or TypeScript \`private\` members, or pass plain data. ${MAKE_IT_THERE}`,
      );
    }
  }
  return plainKind;
}

/** How objects with this prototype are rebuilt. Refuses those whose state cannot be read. */
export function kindOfInstances(prototype: object | null): ObjectKind {
  return prototype === null || prototype === Object.prototype ? plainKind : cached(kinds, prototype, findKind);
}
