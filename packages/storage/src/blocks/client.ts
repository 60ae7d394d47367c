import type { BlockClient, Host, ThreadPlugins } from "@hibana/task";
import type { BlockOptions } from "./protocol.ts";
import { readBlock } from "./reader.ts";
import { StagingWriter } from "./writer.ts";

export function blockClient(host: Host, options: BlockOptions, { memory }: Pick<ThreadPlugins, "memory">): BlockClient {
  let ids = 0;
  return {
    read: (task, rddId, partition) => readBlock({ host, memory, task, block: { rddId, partition }, readerId: ids++ }),
    writer: (task, rddId, partition, level) =>
      new StagingWriter({ host, memory, options, task, block: { rddId, partition }, level, writerId: ids++ }),
  };
}
