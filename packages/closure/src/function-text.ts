import { orElse } from "@hibana/runtime";
import { instrumentation, isInstrumented, textOf } from "./instrumentation.ts";
import { require } from "./modules.ts";

const CLASS_REPORT = /^class\b[\s\S]*?\.defined\(/;

function writtenText(fn: unknown, compiled: string): string | undefined {
  if (typeof fn !== "function") return undefined;
  const isFunction = !CLASS_REPORT.test(compiled) && isInstrumented(fn);
  const report = instrumentation.classes.get(fn) ?? (isFunction ? instrumentation.probe(fn) : undefined);
  if (!report) return undefined;
  const { textOfUnit } = require("./transform/portable.ts") as typeof import("./transform/portable.ts");
  return textOfUnit(instrumentation.files[report.file], report.unit);
}

/** Makes `toString()` give the user's functions without their prologues, for code that reads or ships them. */
export function hideInstrumentation(): void {
  const native = textOf(Function.prototype.toString);
  const replacement = {
    toString(this: unknown): string {
      if (this === replacement.toString) return native;
      const compiled = textOf(this);
      return orElse(() => writtenText(this, compiled)) ?? compiled;
    },
  };
  Function.prototype.toString = replacement.toString;
}
