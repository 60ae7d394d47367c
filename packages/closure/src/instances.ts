import { types } from "node:util";
import { cached } from "@hibana/runtime";
import { copyIds, sealedPrototypes } from "./class-copies.ts";
import { MAKE_IT_THERE, Refusal } from "./errors.ts";
import { isNative, isUserCode, portableOf } from "./functions.ts";
import { textOf } from "./instrumentation.ts";
import { KINDS_BY_PROTOTYPE, type ObjectKind, plainKind } from "./kinds.ts";
import { type Origin, ownConstructor, searchOrigin } from "./origins.ts";

const PRIVATE_ACCESS = /this\.#|__classPrivateField|__privateAdd/;
const AWAIT_IT = "Await it first, and capture the result.";
const kinds = new WeakMap<object, ObjectKind>();

export const PROXY = ["a Proxy", "Capture a plain copy of its data, such as { ...value }."] as const;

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

const REMEDIES: readonly (readonly [name: RegExp, remedy: string])[] = [
  [/Async.*(Generator|Iterator)/, "Gather its items first, with await Array.fromAsync(…), and capture those."],
  [/Generator|Iterator/, "Gather its items first, as in [...items], and capture the array."],
  [/^Weak(Map|Set)$/, "Use a Map or a Set for data, or executorLocal(() => new WeakMap()) for a cache."],
  [/^WeakRef$/, "Capture what deref() gives."],
  [/^(Number|String|Boolean|BigInt|Symbol)$/, "Capture the primitive that valueOf() gives."],
  [/^SharedArrayBuffer$/, "Copy it into an ordinary typed array. To count across tasks, use an accumulator."],
  [/^Abort(Controller|Signal)$/, "Use TaskContext.get().signal in the callback, and cancel the job to abort it."],
  [/^(Timeout|Timer|Immediate)$/, "Set the timer inside the callback, or use it only on the driver."],
  [/^(Blob|File|Response|Request|Headers|FormData)$/, "Read its contents first, and capture those."],
  [/^(Secret|Private|Public)?KeyObject$|^CryptoKey$/, "Export the key, capture that, and import it in the callback."],
];

function remedyFor(name: string): string {
  return REMEDIES.find(([pattern]) => pattern.test(name))?.[1] ?? MAKE_IT_THERE;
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
      throw new Refusal(`an instance of ${name}, which holds state of the runtime,`, remedyFor(name));
    }
    if (hasPrivateMembers(link)) {
      throw new Refusal(
        `an instance of ${name}, whose #private members only its constructor can create,`,
        "If it is a value, give its class to registerType. If it is a service, such as a client, make it with executorLocal(() => …).",
      );
    }
  }
  return plainKind;
}

/** How objects with this prototype are rebuilt. Refuses those whose state cannot be read. */
export function kindOfInstances(prototype: object | null): ObjectKind {
  return prototype === null || prototype === Object.prototype ? plainKind : cached(kinds, prototype, findKind);
}
