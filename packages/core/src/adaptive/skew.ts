import type { ShuffleSlice } from "@hibana/task";
import { type Blocks, bytesIn } from "./measures.ts";

/** A partition is skewed if it is this many times its fair share, and would leave cores idle. */
const SKEW = 1.5;
const PIECES_PER_CORE = 4;

/** A join's tasks in the order of its rows: for each side, what each task reads. */
export type Pieces = readonly (readonly ShuffleSlice[])[];

/** Runs of neighbouring maps, each of about `target` bytes. Together they cover every map, even an empty one. */
function runsOf(blocks: Blocks[number], target: number): [number, number][] {
  const starts = [0];
  let bytes = 0;
  for (const block of blocks) {
    if (bytes > 0 && bytes + block.bytes / 2 > target) {
      starts.push(block.mapIndex);
      bytes = 0;
    }
    bytes += block.bytes;
  }
  return starts.map((start, index) => [start, starts[index + 1] ?? Number.MAX_SAFE_INTEGER]);
}

/**
 * Cuts each skewed partition along the maps of one of `cuttable`, the sides that may be cut. Every piece reads all of the
 * other side's partition. It gives nothing if no partition is skewed.
 */
export function piecesOf(sides: readonly Blocks[], cuttable: readonly number[], cores: number): Pieces | undefined {
  const sizes = sides.map((reducers) => reducers.map(bytesIn));
  const count = sizes[0].length;
  const total = sizes.flat().reduce((sum, bytes) => sum + bytes, 0);
  const least = Math.max((SKEW * total) / Math.max(count, cores), total / (2 * cores));
  const pieces: ShuffleSlice[][] = [[], []];
  for (let reducer = 0; reducer < count; reducer++) {
    const whole: ShuffleSlice = { reducers: [reducer, reducer + 1] };
    const cut = cuttable.reduce((a, b) => (sizes[b][reducer] > sizes[a][reducer] ? b : a));
    // No piece is smaller than what it must read again.
    const target = Math.max(total / (PIECES_PER_CORE * cores), sizes[1 - cut][reducer]);
    for (const maps of runsOf(sides[cut][reducer], sizes[cut][reducer] > least ? target : Infinity)) {
      pieces[cut].push({ ...whole, maps });
      pieces[1 - cut].push(whole);
    }
  }
  return pieces[0].length > count ? pieces : undefined;
}
