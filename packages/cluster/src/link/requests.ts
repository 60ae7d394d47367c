import {
  FetchShuffle,
  Forget,
  GetObject,
  GetShuffleBlocks,
  KillTasks,
  LaunchTasks,
  RecallTasks,
  type ShuffleBlockLocation,
  TasksEnded,
  TransportError,
} from "@hibana/core";
import {
  areCounts,
  type Endpoint,
  endpoint,
  GetLineage,
  GetPartitionData,
  MayCache,
  MayCommit,
  TasksPrinted,
  TradePermits,
} from "@hibana/task";
import * as Schema from "effect/Schema";
import { ContainerExit } from "../agent/container.ts";
import type { CodeFile, CodeListing } from "../code/layout.ts";
import { Id } from "../schemas.ts";
import { Place } from "./sockets.ts";

// Served by the driver.

/** The executor's services are up. */
export const ExecutorReady: Endpoint<string> = endpoint("link.ready");
/** The executor's worker is shutting down. */
export const ExecutorDraining: Endpoint<string> = endpoint("link.draining");
/** Where to try for an executor's blocks, best first: the executor itself, then its worker. */
export const LocatePeer: Endpoint<string, readonly Place[]> = endpoint("link.locate");
/** What it takes to load a module, given its URL on the driver. */
export const ListCode: Endpoint<string, CodeListing> = endpoint("code.list");
/** The files of a part that a listing named. */
export const GetCode: Endpoint<string, readonly CodeFile[]> = endpoint("code.get");

// Served by workers, at this address.

export const KEEPER = "keeper";
/** Makes sure that a lost executor has ended, says how, and serves its shuffle files at its address from then on. */
export const KeepFiles: Endpoint<{ readonly containerId: string; readonly executorId: string }, ContainerExit> =
  endpoint("keeper.keep");

// Served by executors.

export const StopExecutor: Endpoint<null> = endpoint("link.stop");
export const ResizeExecutor: Endpoint<number> = endpoint("link.resize");
/** Ends any wait for this peer, without waiting for it to time out. */
export const PeerLost: Endpoint<string> = endpoint("link.peerLost");

const { Int, String: Text, Uint8ArrayFromSelf: Bytes, optional, Struct, TaggedStruct } = Schema;

const Outcome = Schema.Union(
  TaggedStruct("Succeeded", {
    result: optional(Bytes),
    mapSizes: optional(Schema.instanceOf(Float64Array)),
    mapPrint: optional(Struct({ ordered: Int, unordered: Int })),
    accumulators: optional(Bytes),
  }),
  TaggedStruct("Failed", { error: Struct({ name: Text, message: Text, stack: Text }), retryable: Schema.Boolean }),
  TaggedStruct("FetchFailed", { origin: Struct({ shuffleId: Int, unreachable: Schema.Boolean }), message: Text }),
  TaggedStruct("CommitDenied", {}),
  TaggedStruct("Killed", {}),
);
const attempt = { taskId: Int, stageId: Int, stageAttempt: Int, partition: Int };
const Report = Struct({ taskId: Int, outcome: Outcome, metrics: Struct({ runMs: Schema.Number }) });

const Piece = Schema.Tuple(Schema.Literal(1, 2), Text);

type Shapes = ReadonlyArray<readonly [{ readonly name: string }, Schema.Schema.AnyNoContext]>;
const checksOf = (shapes: Shapes): Map<string, (value: unknown) => boolean> =>
  new Map(shapes.map(([{ name }, shape]) => [name, Schema.is(shape)]));

const requestChecks = checksOf([
  [LaunchTasks, Schema.Array(Struct({ ...attempt, attemptNumber: Int, epoch: Int, planKey: Text }))],
  [KillTasks, Schema.Array(Int)],
  [RecallTasks, Schema.Array(Int)],
  [FetchShuffle, Struct({ shuffleId: Int, reducer: Int, mapIds: Schema.Array(Int), offset: Int, maxBytes: Int })],
  [Forget, Struct({ shuffleIds: Schema.Array(Int), objectKeys: Schema.Array(Text) })],
  [TasksEnded, Struct({ executorId: Text, reports: Schema.Array(Report) })],
  [TasksPrinted, Struct({ executorId: Text, pieces: Schema.Array(Piece), isRemote: Schema.Boolean })],
  [GetObject, Text],
  [GetLineage, Struct({ planKey: Text, rddId: Int })],
  [GetPartitionData, Struct({ planKey: Text, rddId: Int, index: Int })],
  [StopExecutor, Schema.Null],
  [GetShuffleBlocks, Struct({ shuffleId: Int, reducer: Int })],
  [MayCommit, Struct(attempt)],
  [MayCache, Struct({ taskId: Int, rddId: Int, partition: Int, ordered: Int, unordered: Int })],
  [TradePermits, Struct({ rddId: Int, taskId: Int, returned: Int, wanted: Int, concurrency: Int })],
  [ExecutorReady, Text],
  [ExecutorDraining, Text],
  [LocatePeer, Text],
  [ResizeExecutor, Schema.NonNegativeInt],
  [PeerLost, Text],
  [ListCode, Text],
  [GetCode, Text],
  [KeepFiles, Struct({ containerId: Id, executorId: Id })],
]);

const Modules = Schema.Array(Struct({ module: Text, export: Text }));
const Shipment = Struct({ bytes: Bytes, modules: Modules });
const Call = Struct({ kind: Text, args: optional(Shipment) });
const Input = Schema.Union(Struct({ rddId: Int }), Struct({ shuffleId: Int }));
const Lineage = Schema.Array(Struct({ rddId: Int, compute: Call, inputs: Schema.Array(Input) }));
const Plan = Struct({ nodes: Lineage, sink: Call, modules: Modules });

const replyChecks = checksOf([
  [GetObject, Schema.Union(Schema.Undefined, Plan, Shipment, Schema.Array(Bytes))],
  [GetLineage, Schema.UndefinedOr(Lineage)],
  // Encoded records, which have a checksum of their own, a condition in SQL, or a list of splits.
  [GetPartitionData, Schema.Union(Schema.Undefined, Bytes, Text, Schema.Array(Schema.Object))],
  [FetchShuffle, Schema.Array(Schema.Union(Struct({ bytes: Bytes, total: Int }), Struct({ lost: Text })))],
  [GetShuffleBlocks, Schema.NullOr(Schema.declare(areBlockLocations))],
  [MayCommit, Schema.Boolean],
  [MayCache, Schema.Boolean],
  [TradePermits, Int],
  [LocatePeer, Schema.Array(Place)],
  [
    ListCode,
    Struct({ stamp: optional(Text), parts: Schema.Array(Text), links: Schema.Array(Schema.Tuple(Text, Text)) }),
  ],
  [GetCode, Schema.Array(Struct({ path: Text, bytes: Bytes, executable: Schema.Boolean }))],
  [KeepFiles, ContainerExit],
]);

/** Plain code, as a shuffle has a location for every pair of map task and reducer. */
function areBlockLocations(blocks: unknown): blocks is ShuffleBlockLocation[] {
  const isLocation = (block: ShuffleBlockLocation | undefined): boolean =>
    typeof block?.executorId === "string" && areCounts(block.mapIndex, block.mapId) && block.bytes > 0;
  return Array.isArray(blocks) && blocks.every(isLocation);
}

/** Checks the engine's own requests. A plugin's endpoint brings its own checks, as `accepts` and `acceptsReply`. */
export function isWellFormed(name: string, request: unknown): boolean {
  return requestChecks.get(name)?.(request) ?? true;
}

export function isWellFormedReply(name: string, reply: unknown): boolean {
  return replyChecks.get(name)?.(reply) ?? true;
}

export function malformedReply(name: string): TransportError {
  return new TransportError({ message: `A malformed reply to "${name}" was refused.`, unreachable: false });
}
