// The half of heap-shuffle.ts that runs in worker threads, and so imports no Effect.
import {
  type Endpoint,
  endpoint,
  FetchFailure,
  type Host,
  type ShuffleBlockOrigin,
  type ShuffleClient,
} from "hibana/task";

export interface Block {
  readonly shuffleId: number;
  readonly mapId: number;
  readonly reducer: number;
}

type MapOutput = NonNullable<ShuffleBlockOrigin["map"]>;

export const Commit: Endpoint<{ shuffleId: number; byReducer: Uint8Array[][] }> = endpoint("heap.commit");
export const Locate: Endpoint<Omit<Block, "mapId">, readonly MapOutput[] | null> = endpoint("heap.locate");
export const Fetch: Endpoint<Block & MapOutput, Uint8Array[] | "missing" | "unreachable"> = endpoint("heap.fetch");

export function heapShuffleClient(host: Host): ShuffleClient {
  return {
    writer(_, shuffleId, numReducers) {
      const byReducer = Array.from({ length: numReducers }, (): Uint8Array[] => []);
      return {
        write: (reducer, frame) => void byReducer[reducer].push(new Uint8Array(frame)),
        commit() {
          host.call(Commit, { shuffleId, byReducer });
          return Float64Array.from(byReducer, (frames) => frames.reduce((bytes, { length }) => bytes + length, 0));
        },
        abort() {},
      };
    },
    *read(_, shuffleId, reducer) {
      const maps = host.call(Locate, { shuffleId, reducer });
      if (!maps) throw new FetchFailure("some map output has no location", { shuffleId, unreachable: false });
      for (const map of maps) {
        const frames = host.call(Fetch, { shuffleId, reducer, ...map });
        if (typeof frames === "string") {
          throw new FetchFailure(`the block is ${frames}`, { shuffleId, map, unreachable: frames === "unreachable" });
        }
        // A frame must start on an 8-byte boundary, which one that came over the network may not.
        for (const frame of frames) yield frame.byteOffset % 8 === 0 ? frame : new Uint8Array(frame);
      }
    },
  };
}
