import { join } from "node:path";
import type { BlockId } from "@hibana/core";
import { areCounts, type Endpoint, endpoint, type Spans, type StorageLevel, type Written } from "@hibana/task";

export type Tier = "memory" | "disk" | "offHeap";

export interface BlockOptions {
  readonly offHeapDir: string;
  readonly offHeapBytes: number;
}

export function blockFolder(root: string): string {
  return join(root, "blocks");
}

/** Where a task writes a block before a store takes it. */
export function stagingPath(root: string, taskId: number, writerId: number): string {
  return join(blockFolder(root), `task-${taskId}-${writerId}.tmp`);
}

// Asked by threads.

/** How a thread gets at an open block. With none of the optional fields, it asks for one chunk after another. */
export interface BlockAccess {
  readonly length: number;
  /** Whether the bytes never left the memory that they were written to, so that checksums can be skipped. */
  readonly isPristine: boolean;
  readonly memory?: Spans | Uint8Array | undefined;
  readonly path?: string | undefined;
}

export const OpenBlock: Endpoint<{ readonly readerId: number; readonly block: BlockId }, BlockAccess | null> =
  endpoint("blocks.open");

/** Gives the reason instead, if the block can no longer be read. */
export const ReadBlock: Endpoint<{ readonly readerId: number; readonly offset: number }, Uint8Array | string> =
  endpoint("blocks.read");

export const CloseBlock: Endpoint<number> = endpoint("blocks.close");

/** Closes a reader, and drops the copy that it was reading. */
export const RejectBlock: Endpoint<number> = endpoint("blocks.reject");

/** Has a file removed when the task ends, if no store has taken it by then. */
export const StageFile: Endpoint<string> = endpoint("blocks.stage");

export interface Commit {
  readonly block: BlockId;
  readonly level: StorageLevel;
  readonly data: Written | { readonly path: string; readonly length: number };
}

export const CommitBlock: Endpoint<Commit> = endpoint("blocks.commit");

// Served by executors. Ids become file names, so they must be numbers.

const isBlock = (block: BlockId): boolean => areCounts(block.rddId, block.partition);
const isCopy = (copy: BlockCopy): boolean => isBlock(copy.block) && areCounts(copy.length);
const isQuery = (query: BlockQuery): boolean => isBlock(query.block) && typeof query.executorId === "string";
const areIds = (ids: readonly string[]): boolean => ids.every((id) => typeof id === "string");

/** `stamp` tells one computation of a block from another, so that a reader never mixes the two. */
export interface BlockCopy {
  readonly block: BlockId;
  readonly length: number;
  readonly stamp: number;
}

export const DescribeBlock: Endpoint<BlockId, BlockCopy | null> = endpoint(
  "blocks.describe",
  isBlock,
  (copy) => copy === null || isCopy(copy),
);

export const FetchBlock: Endpoint<
  { readonly copy: BlockCopy; readonly offset: number; readonly length: number },
  Uint8Array
> = endpoint(
  "blocks.fetch",
  ({ copy, offset, length }) => isCopy(copy) && areCounts(offset, length),
  (bytes) => bytes instanceof Uint8Array,
);

/** Asks an executor to fetch a block from `source`, and gives whether it stored it. */
export const Replicate: Endpoint<
  { readonly copy: BlockCopy; readonly level: StorageLevel; readonly source: string },
  boolean
> = endpoint(
  "blocks.replicate",
  ({ copy, level, source }) => isCopy(copy) && areCounts(level.replicas) && typeof source === "string",
  (stored) => typeof stored === "boolean",
);

/** Asks one of a block's holders to place the copies that its level still lacks. */
export const AddReplicas: Endpoint<{ readonly block: BlockId; readonly holders: readonly string[] }> = endpoint(
  "blocks.addReplicas",
  ({ block, holders }) => isBlock(block) && areIds(holders),
);

export const DropBlock: Endpoint<BlockId> = endpoint("blocks.drop", isBlock);

export const DropRdd: Endpoint<number> = endpoint("blocks.dropRdd", (rddId) => areCounts(rddId));

// Served by the driver.

export interface BlockUpdate {
  readonly executorId: string;
  readonly block: BlockId;
  /** `null` when the executor no longer holds it. */
  readonly tier: Tier | null;
  readonly bytes: number;
  /** How many copies its level asks for. */
  readonly replicas?: number | undefined;
}

export const UpdateBlock: Endpoint<BlockUpdate> = endpoint(
  "blocks.update",
  (update) => isQuery(update) && areCounts(update.bytes, update.replicas ?? 1),
);

/** Says that a copy was dropped as damaged. One that was evicted is not replaced, as that would only evict another. */
export const CopyRejected: Endpoint<BlockId> = endpoint("blocks.rejected", isBlock);

export interface BlockQuery {
  readonly executorId: string;
  readonly block: BlockId;
}

/** The executors that can serve a block, nearest to the asker first. */
export const LocateBlock: Endpoint<BlockQuery, readonly string[]> = endpoint("blocks.locate", isQuery, areIds);

/** Executors that could take a replica, best first. */
export const ChoosePeers: Endpoint<BlockQuery, readonly string[]> = endpoint("blocks.peers", isQuery, areIds);
