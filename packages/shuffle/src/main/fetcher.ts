import {
  FetchShuffle,
  type ShuffleBlockLocation,
  type ShuffleChunk,
  type StorageFailure,
  storageFailure,
  type Transport,
  type TransportError,
} from "@hibana/core";
import { isDataLoss } from "@hibana/task";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import type * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import { type Deliveries, type Delivery, type FetchFailed, failureOf } from "../protocol.ts";
import type { LocalOutputs } from "./outputs.ts";

/** Steps that are fetched at once. */
export const STEPS_IN_FLIGHT = 4;
const MAX_BLOCKS_PER_STEP = 1024;
/** Allows for sizes that were underestimated. */
const SLACK_BYTES = 64 * 1024;

interface FetchSettings {
  readonly shuffleId: number;
  readonly reducer: number;
  /** Fetches that are under way end with it. */
  readonly scope: Scope.Scope;
  readonly executorId: string;
  readonly transport: Transport["Type"];
  readonly outputs: LocalOutputs;
  readonly stepBytes: number;
  readonly retries: Schedule.Schedule<unknown, TransportError>;
}

/** By map id. */
type Chunks = ReadonlyMap<number, ShuffleChunk | TransportError>;

/** Neighbouring blocks that fit in one reply together, or one chunk of a larger block. */
interface FetchStep {
  readonly blocks: readonly ShuffleBlockLocation[];
  /** Into the first block. */
  readonly offset: number;
  fetching?: Fiber.Fiber<Chunks>;
}

function planSteps(blocks: readonly ShuffleBlockLocation[], stepBytes: number): FetchStep[] {
  const groups: ShuffleBlockLocation[][] = [];
  let bytes = Infinity;
  for (const block of blocks) {
    if (bytes + block.bytes > stepBytes || groups[groups.length - 1].length === MAX_BLOCKS_PER_STEP) {
      groups.push([]);
      bytes = 0;
    }
    groups[groups.length - 1].push(block);
    bytes += block.bytes;
  }
  return groups.map((group) => ({ blocks: group, offset: 0 }));
}

/** Brings one reducer its blocks in order, a step at a time. It fetches a few steps ahead, and pins only the current one. */
export class Fetcher {
  private readonly settings: FetchSettings;
  /** The next step is last. */
  private readonly steps: FetchStep[];
  private readonly unpins: Array<() => void> = [];
  private inFlight = 0;

  constructor(settings: FetchSettings, blocks: readonly ShuffleBlockLocation[]) {
    this.settings = settings;
    this.steps = planSteps(blocks, settings.stepBytes).reverse();
  }

  next(): Effect.Effect<Deliveries | FetchFailed, StorageFailure> {
    return Effect.gen(this, function* () {
      this.unpin();
      yield* this.fetchAhead();
      const step = this.steps.pop() ?? { blocks: [], offset: 0 };
      const chunks: Chunks = step.fetching ? yield* Fiber.join(step.fetching) : new Map();
      if (step.fetching) this.inFlight--;
      const deliveries = yield* Effect.try({ try: () => this.deliver(step, chunks), catch: storageFailure });
      if (!Array.isArray(deliveries)) return deliveries;
      const isLast = this.steps.length === 0;
      if (!isLast) yield* this.fetchAhead();
      return { deliveries, isLast, isOpen: !isLast || this.unpins.length > 0 };
    });
  }

  unpin(): void {
    for (const unpin of this.unpins.splice(0)) unpin();
  }

  private isRemote(block: ShuffleBlockLocation): boolean {
    return block.executorId !== this.settings.executorId;
  }

  private fetchAhead(): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      for (const step of this.steps.slice(-STEPS_IN_FLIGHT).reverse()) {
        const remote = step.blocks.filter((block) => this.isRemote(block));
        if (remote.length === 0) continue;
        // The next step always starts. Steps that began earlier may have been pushed back behind it.
        if (!step.fetching && (this.inFlight < STEPS_IN_FLIGHT || step === this.steps.at(-1))) {
          step.fetching = yield* Effect.forkIn(Effect.interruptible(this.fetch(step, remote)), this.settings.scope);
          this.inFlight++;
        }
        // The rest of a large block comes first, once its first chunk has told its length.
        if (step.offset === 0 && remote[0].bytes > this.settings.stepBytes) break;
      }
    });
  }

  private fetch(step: FetchStep, remote: readonly ShuffleBlockLocation[]): Effect.Effect<Chunks> {
    const { transport, stepBytes, retries, shuffleId, reducer } = this.settings;
    const chunks = new Map<number, ShuffleChunk | TransportError>();
    const byExecutor = Map.groupBy(remote, (block) => block.executorId);
    const fetchFrom = ([executorId, blocks]: [string, ShuffleBlockLocation[]]): Effect.Effect<unknown> => {
      const mapIds = blocks.map((block) => block.mapId);
      const estimate = blocks.reduce((sum, block) => sum + block.bytes, 0);
      const maxBytes = byExecutor.size === 1 ? stepBytes : Math.min(stepBytes, estimate * 1.25 + SLACK_BYTES) >>> 0;
      return transport
        .call(executorId, FetchShuffle, { shuffleId, reducer, mapIds, offset: step.offset, maxBytes })
        .pipe(
          Effect.retry(retries),
          Effect.match({
            onFailure: (error) => chunks.set(mapIds[0], error),
            onSuccess: (reply) => reply.map((chunk, index) => chunks.set(mapIds[index], chunk)),
          }),
        );
    };
    return Effect.as(Effect.forEach(byExecutor, fetchFrom, { concurrency: 16, discard: true }), chunks);
  }

  /** Goes as far as the chunks allow. What they did not cover becomes the next steps. */
  private deliver(step: FetchStep, chunks: Chunks): Delivery[] | FetchFailed {
    const { shuffleId, reducer } = this.settings;
    const deliveries: Delivery[] = [];
    for (const [index, block] of step.blocks.entries()) {
      if (!this.isRemote(block)) {
        try {
          deliveries.push(this.settings.outputs.deliver(shuffleId, reducer, block, this.unpins));
          continue;
        } catch (error) {
          if (!isDataLoss(error)) throw error;
          return failureOf(shuffleId, block, error.message);
        }
      }
      const chunk = chunks.get(block.mapId);
      if (chunk === undefined && index > 0) {
        this.steps.push({ blocks: step.blocks.slice(index), offset: 0 });
        break;
      }
      if (chunk instanceof Error) return failureOf(shuffleId, block, chunk.message, chunk.unreachable);
      if (chunk && "lost" in chunk) return failureOf(shuffleId, block, chunk.lost);
      if (!chunk?.bytes.length) return failureOf(shuffleId, block, "no bytes arrived");
      const end = step.offset + chunk.bytes.length;
      deliveries.push({ block, kind: "remote", bytes: chunk.bytes, isLast: end >= chunk.total });
      if (step.offset > 0 && end !== Math.min(chunk.total, step.offset + this.settings.stepBytes)) {
        return failureOf(shuffleId, block, "a chunk of the wrong size arrived");
      }
      if (step.offset === 0 && end < chunk.total) {
        this.planRest(block, end, chunk.total, step.blocks.slice(index + 1));
        break;
      }
    }
    return deliveries;
  }

  private planRest(block: ShuffleBlockLocation, from: number, total: number, later: ShuffleBlockLocation[]): void {
    const { stepBytes } = this.settings;
    if (later.length > 0) this.steps.push({ blocks: later, offset: 0 });
    for (let count = Math.ceil((total - from) / stepBytes); count > 0; count--) {
      this.steps.push({ blocks: [block], offset: from + (count - 1) * stepBytes });
    }
  }
}
