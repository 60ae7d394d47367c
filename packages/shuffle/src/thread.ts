import type { Host, ShuffleClient, ThreadPlugins } from "@hibana/task";
import type { ShuffleOptions } from "./protocol.ts";
import { readShuffle } from "./reader.ts";
import { PerReducerWriter } from "./writers/per-reducer-writer.ts";
import { SortWriter } from "./writers/sort-writer.ts";

export function shuffleClient(
  host: Host,
  options: ShuffleOptions,
  { memory }: Pick<ThreadPlugins, "memory">,
): ShuffleClient {
  const Writer = options.layout === "sort" ? SortWriter : PerReducerWriter;
  let readers = 0;
  return {
    writer: (task, shuffleId, numReducers) => new Writer({ host, memory, options, task, shuffleId, numReducers }),
    read: (task, shuffleId, reducer) => readShuffle({ host, memory, task, shuffleId, reducer, readerId: readers++ }),
    readMaps: (task, shuffleId, reducer, maps) =>
      readShuffle({ host, memory, task, shuffleId, reducer, maps, readerId: readers++ }),
  };
}
