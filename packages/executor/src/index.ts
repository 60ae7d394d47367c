export { type Executor, type ExecutorOptions, type ExecutorServices, makeExecutor } from "./executor.ts";
export { inProcessTransportLayer, makeInProcessTransport } from "./in-process-transport.ts";
export { LocalExecutors, type LocalOptions, localClusterManagerLayer } from "./local-cluster-manager.ts";
export { removeFolder, scratchFolder, sharedMemoryFolder } from "./scratch.ts";
export { warmThreads } from "./start-thread.ts";
