import { crc32 } from "node:zlib";
import type { StorageLevel } from "@hibana/task";

/** Stands for a frame's bytes. Those with an even seed compress well, and the others not at all. */
export interface FrameSpec {
  readonly seed: number;
  /** A multiple of 8. */
  readonly bytes: number;
}

export type Source =
  { readonly rddId: number; readonly partition: number } | { readonly shuffleId: number; readonly reducer: number };

/** Whether a writer is committed, aborted or left open. */
export type Ending = "commit" | "abort" | "none";

/** One thing that a scripted task does with its thread's plugins. */
export type ScriptStep =
  | {
      readonly do: "cache";
      readonly rddId: number;
      readonly partition: number;
      readonly level: keyof typeof StorageLevel;
      readonly frames: readonly FrameSpec[];
      readonly end?: Ending;
    }
  | {
      readonly do: "map";
      readonly shuffleId: number;
      readonly numReducers: number;
      readonly frames: ReadonlyArray<FrameSpec & { readonly reducer: number }>;
      readonly end?: Ending;
    }
  | { readonly do: "open"; readonly source: Source }
  /** Takes a frame from each open reader in turn, to their ends or for so many rounds. */
  | { readonly do: "pull"; readonly rounds?: number }
  | { readonly do: "close" }
  | { readonly do: "acquire" | "release"; readonly bytes: number }
  /** Waits while the test's callback runs. */
  | { readonly do: "pause" }
  | { readonly do: "throw" }
  /** Ends the thread on the spot. */
  | { readonly do: "die" };

export interface ScriptResult {
  /** For each reader, the digests of the frames that it gave, or `null` for a partition that is not cached. */
  readonly read: Array<string[] | null>;
  /** The answer to each `acquire`. */
  readonly granted: boolean[];
}

export function makeFrame({ seed, bytes }: FrameSpec): Uint8Array {
  const words = new Uint32Array(bytes / 4);
  let state = Math.imul(seed + 1, 0x9e3779b1) | 1;
  for (let i = 0; i < words.length; i++) {
    if (seed % 2 === 1 || i % 64 === 0) {
      state ^= state << 13;
      state ^= state >>> 17;
      state ^= state << 5;
    }
    words[i] = state;
  }
  return new Uint8Array(words.buffer);
}

export function digestOf(frame: Uint8Array): string {
  return `${frame.length}:${frame.length && crc32(frame)}${frame.byteOffset % 8 === 0 ? "" : " misaligned"}`;
}

export function digestsOf(frames: readonly FrameSpec[]): string[] {
  return frames.map((frame) => digestOf(makeFrame(frame)));
}

/** `count` different frames of one size. */
export function framesOf(count: number, bytes: number, seed = 0): FrameSpec[] {
  return Array.from({ length: count }, (_, index) => ({ seed: seed * 1000 + index, bytes }));
}
