import { type ByteSource, openFrames } from "@hibana/records";
import {
  FetchFailure,
  fileSource,
  type Host,
  type IndexRange,
  isDataLoss,
  type MemoryClient,
  piecesSource,
  ReadBuffer,
  type TaskHandle,
} from "@hibana/task";
import { locateFile } from "./files.ts";
import { CloseReader, type Delivery, type FetchFailed, failureOf, NextBlocks } from "./protocol.ts";

interface Reading {
  readonly host: Host;
  readonly memory: MemoryClient;
  readonly task: TaskHandle;
  readonly readerId: number;
  readonly shuffleId: number;
  readonly reducer: number;
  readonly maps?: IndexRange;
}

function fetchFailure({ origin, reason }: FetchFailed, reducer: number): FetchFailure {
  const from = origin.map ? ` from map task ${origin.map.mapIndex} on executor ${origin.map.executorId}` : "";
  return new FetchFailure(`Could not read block ${reducer} of shuffle ${origin.shuffleId}${from}: ${reason}.`, origin);
}

function* deliveriesFor({ host, task, readerId, shuffleId, reducer, maps }: Reading): Generator<Delivery, undefined> {
  let isOpen = false;
  try {
    for (let isLast = false; !isLast; ) {
      const askedAt = performance.now();
      const reply = host.call(NextBlocks, { readerId, shuffleId, reducer, maps });
      task.metrics.fetchWaitMs += performance.now() - askedAt;
      if ("origin" in reply) throw fetchFailure(reply, reducer);
      ({ isLast, isOpen } = reply);
      yield* reply.deliveries;
    }
  } finally {
    if (isOpen) host.send(CloseReader, readerId);
  }
}

/** The chunks of one remote block, which arrive one after another. */
function* chunksFrom(first: Delivery, rest: Iterator<Delivery, undefined>): Generator<Uint8Array> {
  for (let next: Delivery | undefined = first; next?.kind === "remote"; next = rest.next().value) {
    yield next.bytes;
    if (next.isLast) return;
  }
}

/** The reader that all three layouts share. */
export function* readShuffle(reading: Reading): Generator<Uint8Array, void> {
  const { host, memory, task, shuffleId, reducer } = reading;
  const buffer = new ReadBuffer();
  const deliveries = deliveriesFor(reading);
  const sourceOf = (delivery: Delivery): ByteSource => {
    if (delivery.kind === "remote") return piecesSource(chunksFrom(delivery, deliveries), buffer);
    if (delivery.kind === "file") {
      const id = { shuffleId, mapId: delivery.block.mapId };
      const { path, spans } = delivery.at ?? locateFile(host.localDir, id, reducer);
      return fileSource(path, spans, buffer);
    }
    return memory.source(delivery.data, buffer);
  };
  for (const delivery of deliveries) {
    try {
      const source = sourceOf(delivery);
      const counted: ByteSource = (length) => {
        const bytes = source(length);
        task.metrics.shuffleReadBytes += bytes.length;
        return bytes;
      };
      yield* openFrames(counted, delivery.kind !== "memory");
    } catch (error) {
      throw isDataLoss(error) ? fetchFailure(failureOf(shuffleId, delivery.block, error.message), reducer) : error;
    }
  }
}
