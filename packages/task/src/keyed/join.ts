import { type Batch, decodeBatch } from "@hibana/records";
import { FetchObject } from "../contract/host.ts";
import type { Cursor, Operation, Task } from "../contract/operator.ts";
import { consume, expand } from "../cursor.ts";
import { Groups } from "./groups.ts";
import { HashSpill, MAX_SPLITS } from "./hash-spill.ts";
import { type JoinShape, Probe } from "./probe.ts";
import { Reservation } from "./reservation.ts";
import type { SpillFile } from "./spill-file.ts";

/** `subtract` keeps the left pairs whose key is not on the right. */
export type JoinKind = "inner" | "left" | "right" | "full" | "subtract";

/** Rows come in the order of the side that is not held. */
export interface JoinOptions {
  readonly kind: JoinKind;
  readonly heldIsLeft: boolean;
}

function shapeOf(kind: JoinKind, heldIsLeft: boolean): JoinShape {
  const left = kind === "left" || kind === "full" || kind === "subtract";
  const right = kind === "right" || kind === "full";
  return {
    matches: kind !== "subtract",
    unmatchedHeld: heldIsLeft ? left : right,
    unmatchedStreamed: heldIsLeft ? right : left,
    heldIsLeft,
  };
}

/** Holds one side and streams the other. Past memory, both are split by key and the smaller part is held. */
export function join({ task, inputs, partition, options }: Operation<JoinOptions>): Cursor {
  const [left, right] = inputs.map((input) => input.read(partition, { pairs: true }));
  const [held, streamed] = options.heldIsLeft ? [left, right] : [right, left];
  return new HashJoin(task, options.kind, options.heldIsLeft, 0).run(held, streamed);
}

class HashJoin {
  private readonly task: Task;
  private readonly kind: JoinKind;
  private readonly shape: JoinShape;
  private readonly depth: number;
  private readonly memory: Reservation;
  private readonly groups = new Groups(1);
  private spill: HashSpill | undefined;
  /** For a join done in chunks, which streamed rows have matched so far. */
  private matched: Uint8Array | undefined;

  constructor(task: Task, kind: JoinKind, heldIsLeft: boolean, depth: number) {
    this.task = task;
    this.kind = kind;
    this.shape = shapeOf(kind, heldIsLeft);
    this.depth = depth;
    this.memory = new Reservation(task);
  }

  /** `streamedFile` lets it read the streamed side more than once. */
  *run(held: Cursor, streamed: Cursor, streamedFile?: SpillFile): Cursor {
    try {
      yield* expand(held, (batch) => this.hold(batch, streamedFile));
      this.memory.settle(this.groups.bytes);
      if (!this.spill) yield* this.probeWith(streamed, true);
    } finally {
      this.groups.clear();
      this.memory.release();
    }
    if (!this.spill) return;
    const heldFiles = this.spill.finish();
    const streamedSpill = new HashSpill(this.task, this.depth);
    yield* consume(streamed, (batch) => streamedSpill.add(batch));
    for (const [index, other] of streamedSpill.finish().entries()) {
      const swaps = other.bytes < heldFiles[index].bytes;
      const [smaller, larger] = swaps ? [other, heldFiles[index]] : [heldFiles[index], other];
      const part = new HashJoin(this.task, this.kind, this.shape.heldIsLeft !== swaps, this.depth + 1);
      yield* part.run(smaller.drain(), larger.drain(), larger);
    }
  }

  private hold(batch: Batch, streamedFile: SpillFile | undefined): Cursor {
    const { groups } = this;
    if (this.spill) this.spill.add(batch);
    else groups.add(0, batch);
    if (this.spill || this.memory.allows(groups.bytes)) return [];
    // One key that is large on both sides cannot be split, so it is joined a chunk at a time.
    if (streamedFile && (this.matched || this.depth === MAX_SPLITS || groups.dominantKey())) {
      this.matched ??= new Uint8Array(this.shape.unmatchedStreamed ? streamedFile.rowCount : 0);
      return this.probeWith(streamedFile.read(), false);
    }
    this.spill = new HashSpill(this.task, this.depth);
    this.spill.addAll(groups.pairsOf(0));
    groups.clear();
    this.memory.release();
    return [];
  }

  private *probeWith(streamed: Cursor, isLastChunk: boolean): Cursor {
    const { groups, matched } = this;
    groups.seal();
    const probe = new Probe(groups, this.shape);
    let row = 0;
    const neverMatched = (matchedNow: boolean): boolean => {
      if (matchedNow && matched) matched[row] = 1;
      return matched?.[row++] === 0 && isLastChunk;
    };
    yield* expand(streamed, (batch) => probe.join(batch, matched && neverMatched));
    yield* probe.unmatchedHeld();
    groups.clear();
  }
}

/** Streams `inputs[0]` past a table that a thread builds once, for all its tasks. */
function* probeKept({ rddId, inputs, partition, kept }: Operation, shape: JoinShape, held: () => Cursor): Cursor {
  if (!kept.has(rddId)) {
    const groups = new Groups(1);
    yield* consume(held(), (batch) => groups.add(0, batch));
    groups.seal();
    kept.set(rddId, new Probe(groups, shape));
  }
  const probe = kept.get(rddId) as Probe;
  yield* expand(inputs[0].read(partition, { pairs: true }), (batch) => probe.join(batch));
}

/** `key` names the shared object with the right side's frames. */
export function broadcastJoin(operation: Operation<{ key: string }>): Cursor {
  const { task, options } = operation;
  return probeKept(operation, shapeOf("inner", false), () => {
    const frames = task.host.call(FetchObject, { key: options.key, keepOnExecutor: true }) as Uint8Array[];
    return frames.values().map((frame) => decodeBatch(frame));
  });
}

/** Every partition of `inputs[1]` is the whole of the small side. */
export function joinWhole(operation: Operation<JoinOptions>): Cursor {
  const { inputs, partition, options } = operation;
  return probeKept(operation, shapeOf(options.kind, options.heldIsLeft), () => inputs[1].read(partition));
}
