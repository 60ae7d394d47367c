import { runtime } from "@hibana/runtime";

// JavaScriptCore collects after allocating about twice its live heap, in which it counts typed arrays. That is too often
// for a thread that holds little, and too seldom for one that holds a large table. V8 needs neither correction.

const MAX_BALLAST_BYTES = 32 << 20;
/** About as fast as a thread ever makes garbage. */
const GARBAGE_BYTES_PER_MS = 6 << 20;
const WORK_PER_COLLECTION = 8;
/** Taking on ballast sets off a full collection, which a short program is spared. */
const BALLAST_AFTER_MS = 100;

const jsc = runtime.manualCollector?.();

const state = { ballast: new ArrayBuffer(0), garbageBytes: 0, liveBytes: 0, nextCollectionAt: 0, collectionMs: 1 };
let ballastAt: number | undefined;

/** Aims for about this much garbage between collections. */
export function allowGarbage(bytes: number): void {
  if (!jsc || bytes === state.garbageBytes) return;
  state.garbageBytes = bytes;
  ballastAt ??= performance.now() + BALLAST_AFTER_MS;
}

function takeOnBallast(): void {
  ballastAt = undefined;
  // A buffer that is never touched counts as live, yet takes no memory.
  state.ballast = new ArrayBuffer(Math.floor(Math.min(MAX_BALLAST_BYTES, state.garbageBytes / 4)));
}

/** Call it between batches. It bounds garbage, for a bounded share of the time. */
export function collectIfDue(heldBytes: number): void {
  if (ballastAt !== undefined && performance.now() > ballastAt) takeOnBallast();
  if (!jsc || heldBytes < state.garbageBytes / 8) return;
  const started = performance.now();
  if (started < state.nextCollectionAt) return;
  const size = jsc.edenGC();
  state.liveBytes = size > state.liveBytes + state.garbageBytes / 2 ? jsc.fullGC() : Math.min(size, state.liveBytes);
  const ended = performance.now();
  // One slow collection may only mean that the thread was not on a core.
  state.collectionMs = Math.min(ended - started, state.collectionMs * 1.5);
  const pauseMs = Math.max(state.garbageBytes / GARBAGE_BYTES_PER_MS, state.collectionMs * WORK_PER_COLLECTION);
  state.nextCollectionAt = ended + pauseMs;
}
