import { inspect } from "node:util";
import type { TypeCodec } from "@hibana/records";
import { UnshippableError } from "./errors.ts";
import { NONE, type ObjectKind, plainKind } from "./kinds.ts";
import { isObject } from "./origins.ts";

const IN_FULL = { depth: Infinity, maxArrayLength: Infinity, maxStringLength: Infinity };

/**
 * Holds the place of an instance of a registered class. Its `decode` can run only once the class is whole, and the
 * class may itself hold instances.
 */
export class LateValue {
  /** Each puts the value where this one stands. */
  readonly patches: (() => void)[] = [];
  private codec!: TypeCodec<object, unknown>;
  private data: unknown;
  private made: object | undefined;
  private isStarted = false;

  /** Changes are found by encoding it again. */
  readonly kind: ObjectKind = {
    ...plainKind,
    fill: (_, [codec, data]) => Object.assign(this, { codec, data }),
    keys: () => NONE,
    state: (value) => inspect(this.codec.encode(value), IN_FULL),
  };

  static current(value: unknown): unknown {
    return value instanceof LateValue ? (value.made ?? value) : value;
  }

  finish(): void {
    if (this.isStarted) return;
    this.isStarted = true;
    const parts = new Set([this.data]);
    for (const part of parts) {
      if (part instanceof LateValue) part.finish();
      else if (part instanceof Map || part instanceof Set) for (const entry of part.entries()) parts.add(entry);
      else if (isObject(part) && !ArrayBuffer.isView(part)) for (const member of Object.values(part)) parts.add(member);
    }
    this.made = this.codec.decode(this.data);
    if (!isObject(this.made) || this.made instanceof LateValue) {
      const reason = "The `decode` given to registerType did not make an instance";
      throw new UnshippableError({ variable: "decode", reason, remedy: "Have it call the constructor." });
    }
    for (const patch of this.patches) patch();
  }
}
