import { readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import * as fc from "fast-check";
import type { FrameSpec, ScriptStep } from "./script.ts";

/** Checks by name, to register with any test runner. Each rejects when the plugin breaks the contract. */
export type Contract = Readonly<Record<string, () => Promise<void>>>;

export interface ContractOptions {
  readonly seed?: number;
  readonly numRuns?: number;
}

export const executorIds = fc.constantFrom("0", "1");

/** Mostly frames of a few bytes or kilobytes, and now and then one larger than the whole budget. */
export const frameSpecs: fc.Arbitrary<FrameSpec> = fc.record({
  seed: fc.nat(1_000_000),
  bytes: fc
    .oneof(
      { weight: 20, arbitrary: fc.integer({ min: 1, max: 64 }) },
      { weight: 30, arbitrary: fc.integer({ min: 1000, max: 12_000 }) },
      { weight: 1, arbitrary: fc.integer({ min: 130_000, max: 300_000 }) },
    )
    .map((words) => words * 8),
});

/** Ways for an attempt to end badly, once it has written its frames. */
export const mishaps = fc.constantFrom<{ readonly end: "abort" | "none" | "commit"; readonly last: ScriptStep }>(
  { end: "abort", last: { do: "throw" } },
  { end: "none", last: { do: "throw" } },
  { end: "commit", last: { do: "throw" } },
  { end: "none", last: { do: "die" } },
);

export interface Damage {
  readonly kind: "flip" | "truncate" | "zero" | "remove";
  /** Picks the file, and the place in it. */
  readonly file: number;
  readonly at: number;
}

export const damages: fc.Arbitrary<Damage> = fc.record({
  kind: fc.constantFrom("flip", "truncate", "zero", "remove"),
  file: fc.nat(),
  at: fc.nat(),
});

export function inflict({ kind, file, at }: Damage, files: readonly string[]): void {
  if (files.length === 0) return;
  const path = files[file % files.length];
  const position = at % Math.max(1, statSync(path).size);
  if (kind === "remove") rmSync(path);
  else if (kind === "truncate") truncateSync(path, position);
  else {
    const bytes = readFileSync(path);
    if (kind === "flip") bytes[position] ^= 1 << (at % 8);
    else bytes.fill(0, position);
    writeFileSync(path, bytes);
  }
}
