import type { BlockId } from "@hibana/core";
import { type ByteSource, CorruptDataError, openFrames } from "@hibana/records";
import {
  BlockLost,
  type Frames,
  fileSource,
  type Host,
  isDataLoss,
  type MemoryClient,
  piecesSource,
  type TaskHandle,
} from "@hibana/task";
import { type BlockAccess, CloseBlock, OpenBlock, ReadBlock, RejectBlock } from "./protocol.ts";

/** After this many bad copies, computing the partition is quicker than looking for another. */
const MAX_COPIES_TRIED = 3;

/** A task's dealings with one block, from its thread. */
export interface BlockUse {
  readonly host: Host;
  readonly memory: MemoryClient;
  readonly task: TaskHandle;
  readonly block: BlockId;
}

type BlockReading = BlockUse & { readonly readerId: number };

function* fetchChunks({ host, readerId }: BlockReading, length: number): Generator<Uint8Array> {
  for (let offset = 0; offset < length; ) {
    const chunk = host.call(ReadBlock, { readerId, offset });
    if (typeof chunk === "string") throw new CorruptDataError(chunk);
    if (chunk.length === 0) throw new CorruptDataError("the data is truncated");
    offset += chunk.length;
    yield chunk;
  }
}

function sourceOf(reading: BlockReading, { length, memory, path }: BlockAccess): ByteSource {
  if (memory) return reading.memory.source(memory);
  return path === undefined ? piecesSource(fetchChunks(reading, length)) : fileSource(path, [0, length]);
}

/** Its first step reads ahead and yields nothing, so that a copy that is bad from the start costs no failed attempt. */
function* framesOf(reading: BlockReading, access: BlockAccess): Generator<Uint8Array | undefined, void> {
  const { host, block, readerId } = reading;
  try {
    const frames = openFrames(sourceOf(reading, access), !access.isPristine);
    const first = frames.next();
    yield undefined;
    reading.task.metrics.inputBytes += access.length;
    if (first.done) return;
    yield first.value;
    yield* frames;
  } catch (error) {
    if (!isDataLoss(error)) throw error;
    host.call(RejectBlock, readerId);
    throw new BlockLost(`Partition ${block.partition} of persisted dataset ${block.rddId} was lost: ${error.message}.`);
  } finally {
    host.send(CloseBlock, readerId);
  }
}

export function readBlock(reading: BlockReading): Frames | undefined {
  const { host, block, readerId } = reading;
  for (let tried = 0; tried < MAX_COPIES_TRIED; tried++) {
    const access = host.call(OpenBlock, { readerId, block });
    if (!access) break;
    const frames = framesOf(reading, access);
    try {
      frames.next();
      return frames as Frames;
    } catch (error) {
      if (!(error instanceof BlockLost)) throw error;
    }
  }
  return undefined;
}
