import { orElse } from "@hibana/runtime";
import type { MapPrint, TaskLaunch } from "./messages.ts";

/** A named request and its reply. Both are plain data: objects, arrays, primitives and typed arrays. */
export interface Endpoint<Request, Reply = void> {
  readonly name: string;
  /** Checks a request that may have come from another process. */
  readonly accepts?: ((request: Request) => boolean) | undefined;
  /** The same for a reply. */
  acceptsReply?(reply: Reply): boolean;
  /** The buffers of a reply to a thread that nothing else uses, which are then moved rather than copied. */
  movable?(reply: Reply): ArrayBuffer[];
  /** Never set: it only carries the types. */
  readonly signature?: (request: Request) => Reply;
}

export function endpoint<Request, Reply = void>(
  name: string,
  accepts?: (request: Request) => boolean,
  acceptsReply: (reply: Reply) => boolean = () => true,
): Endpoint<Request, Reply> {
  return { name, accepts, acceptsReply };
}

export function areCounts(...values: readonly number[]): boolean {
  return values.every((value) => Number.isSafeInteger(value) && value >= 0);
}

/** What a worker thread knows of its executor. Requests go to the executor's main thread, on behalf of the running task. */
export interface Host {
  readonly executorId: string;
  /** Which of the executor's cores this thread is. A thread that replaces another takes over its slot. */
  readonly slot: number;
  /** The executor's scratch folder. */
  readonly localDir: string;
  /** Blocks until the reply arrives, and throws what the handler failed with. */
  call<Request, Reply>(endpoint: Endpoint<Request, Reply>, request: Request): Reply;
  callAsync<Request, Reply>(endpoint: Endpoint<Request, Reply>, request: Request): Promise<Reply>;
  /**
   * Does not wait, but is handled before later requests and before the task's outcome. A message that `canWait` until
   * then does not wake the main thread.
   */
  send<Request>(endpoint: Endpoint<Request>, request: Request, options?: { readonly canWait: boolean }): void;
  /** Reads a shared flag, so it is cheap enough to ask for every batch. */
  isCancelled(): boolean;
}

export interface ObjectRequest {
  readonly key: string;
  /** Whether the executor keeps a copy until it is told to forget it, or only among those that were used last. */
  readonly keepOnExecutor: boolean | "whileRecent";
}

/** Reads one of the driver's shared objects: a stage plan, a broadcast or a class. */
export const FetchObject: Endpoint<ObjectRequest, unknown> = endpoint("objects.fetch");

/** Passes a request on to the driver. */
export const AskDriver: Endpoint<{ readonly endpoint: string; readonly request: unknown }, unknown> =
  endpoint("driver.ask");

export function askDriver<Request, Reply>(host: Host, { name }: Endpoint<Request, Reply>, request: Request): Reply {
  return host.call(AskDriver, { endpoint: name, request }) as Reply;
}

/** The executor passes on only the endpoint's name, so the endpoint's own check of the reply is made here. */
export async function askDriverAsync<Request, Reply>(
  host: Host,
  { name, acceptsReply }: Endpoint<Request, Reply>,
  request: Request,
): Promise<Reply> {
  const reply = (await host.callAsync(AskDriver, { endpoint: name, request })) as Reply;
  if (orElse(() => acceptsReply?.(reply) ?? true, false)) return reply;
  throw new Error(`A malformed reply to "${name}" was refused.`);
}

export type CommitRequest = Pick<TaskLaunch, "taskId" | "stageId" | "stageAttempt" | "partition">;

/** Served by the driver: whether this attempt is the one that may commit its partition's output. */
export const MayCommit: Endpoint<CommitRequest, boolean> = endpoint("commit.ask");

export interface CacheRequest extends MapPrint {
  readonly taskId: number;
  readonly rddId: number;
  readonly partition: number;
}

/** Served by the driver: whether a persisted partition that this attempt has computed agrees with every earlier copy. */
export const MayCache: Endpoint<CacheRequest, boolean> = endpoint("cache.ask");
