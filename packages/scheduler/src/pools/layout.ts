import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { ConfigError, didYouMean, type SchedulingMode, type Settings } from "@hibana/core";
import * as Effect from "effect/Effect";

export interface PoolDefinition {
  readonly name: string;
  readonly parent: string | undefined;
  readonly mode: SchedulingMode;
  readonly weight: number;
  readonly minShare: number;
}

export interface PoolLayout {
  /** How the top level is ordered. */
  readonly mode: SchedulingMode;
  readonly pools: ReadonlyMap<string, PoolDefinition>;
}

/** Pools as they were written. A list can hold a name twice, so that the mistake can be reported. */
export type WrittenPools = readonly (readonly [name: string, fields: unknown])[];

export function plainPool(name: string): PoolDefinition {
  return { name, parent: undefined, mode: "FIFO", weight: 1, minShare: 0 };
}

const FIELDS = ["schedulingMode", "weight", "minShare", "pools"];

function define(name: string, fields: unknown, parent: string | undefined, into: Map<string, PoolDefinition>): void {
  const problem = (text: string): Error => new Error(`pool "${name}" ${text}`);
  if (name === "") throw new Error("a pool has no name.");
  if (into.has(name)) throw problem("is defined twice.");
  if (typeof fields !== "object" || fields === null) throw problem("must be an object.");
  const unknown = Object.keys(fields).find((field) => !FIELDS.includes(field));
  if (unknown !== undefined) throw problem(`has the unknown field "${unknown}".${didYouMean(unknown, FIELDS)}`);

  const { schedulingMode = "FIFO", weight = 1, minShare = 0, pools = {} } = fields as Record<string, unknown>;
  const mode = String(schedulingMode).toUpperCase();
  if (mode !== "FIFO" && mode !== "FAIR")
    throw problem(`has schedulingMode "${schedulingMode}": expected FIFO or FAIR.`);
  if (!(Number(weight) > 0 && Number.isFinite(Number(weight)))) {
    throw problem(`has weight "${weight}": expected a number above 0.`);
  }
  if (!/^\d+$/.test(String(minShare))) throw problem(`has minShare "${minShare}": expected a whole number, 0 or more.`);
  const nested: WrittenPools = Array.isArray(pools) ? pools : Object.entries(pools ?? {});
  if (typeof pools !== "object" || !nested.every(Array.isArray))
    throw problem("must have its nested pools in an object.");

  into.set(name, { name, parent, mode, weight: Number(weight), minShare: Number(minShare) });
  for (const [child, childFields] of nested) define(child, childFields, name, into);
}

async function readAllocationFile(path: string): Promise<WrittenPools> {
  const { parseAllocations } = await import("./allocation-file.ts");
  return parseAllocations(
    new TextDecoder().decode(await readFile(path.startsWith("file:") ? fileURLToPath(path) : path)),
  );
}

/** The pools of `scheduler.allocation.file` and `scheduler.pools`. It is synchronous unless there is a file. */
export function loadPoolLayout(settings: Settings): Effect.Effect<PoolLayout, ConfigError> {
  return Effect.gen(function* () {
    const pools = new Map<string, PoolDefinition>();
    const defineAll = (written: WrittenPools): void => {
      for (const [name, fields] of written) define(name, fields, undefined, pools);
    };
    const blame = (source: string) => (cause: unknown) =>
      new ConfigError({ message: `Cannot use ${source}: ${(cause as Error).message}`, cause });

    const path = settings.get("scheduler.allocation.file");
    if (path !== undefined) {
      yield* Effect.tryPromise({
        try: () => readAllocationFile(path).then(defineAll),
        catch: blame(`the scheduler.allocation.file "${path}"`),
      });
    }
    yield* Effect.try({
      try: () => defineAll(Object.entries(settings.get("scheduler.pools") ?? {})),
      catch: blame("scheduler.pools"),
    });
    return { mode: settings.get("scheduler.mode"), pools };
  });
}
