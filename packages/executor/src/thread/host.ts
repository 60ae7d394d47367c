import { parentPort } from "node:worker_threads";
import { type Endpoint, FetchObject, type Host, type ObjectRequest } from "@hibana/task";
import { fromPlainError } from "./plain-error.ts";
import { post, receive } from "./post.ts";
import { Cell, type FromThread, type PlanAhead, type Reply, type ThreadData, type ThreadSetup } from "./protocol.ts";

function unwrap(reply: Reply): never {
  if (reply.error) throw fromPlainError(reply.error);
  return reply.value as never;
}

/** A thread's line to its executor's main thread. */
export class MainThreadLink {
  /** What came with the tasks that are being run. */
  ahead: PlanAhead | undefined;
  readonly #data: ThreadData;
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  #nextRequest = 0;
  #taskId = 0;

  constructor(data: ThreadData) {
    this.#data = data;
  }

  /** Leaves a message, which the main thread reads when it next looks. */
  post(message: FromThread): void {
    post(this.#data.mail, message);
  }

  ring(): void {
    parentPort?.postMessage(0);
  }

  tell(message: FromThread): void {
    this.post(message);
    this.ring();
  }

  /** Starts a task, unless the main thread has taken it back. */
  claim(number: number, taskId: number): boolean {
    if (Atomics.compareExchange(this.#data.cells, Cell.next, number, (number + 1) | 0) !== number) return false;
    this.#taskId = taskId;
    return true;
  }

  settle(id: number, reply: Reply): void {
    this.#waiting.get(id)?.(reply);
    this.#waiting.delete(id);
  }

  isCancelled(): boolean {
    this.#exitIfRetired();
    return Atomics.load(this.#data.cells, Cell.cancelled) === ((this.#taskId + 1) | 0);
  }

  host({ executorId, slot, localDir }: ThreadSetup): Host {
    return {
      executorId,
      slot,
      localDir,
      call: (endpoint, request) => {
        const { ahead } = this;
        if (ahead && endpoint.name === FetchObject.name && (request as ObjectRequest).key === ahead.key) {
          this.ahead = undefined;
          return ahead.plan as never;
        }
        this.#request(endpoint, request, "blocked");
        return unwrap(this.#blockForReply());
      },
      callAsync: (endpoint, request) =>
        new Promise<Reply>((resolve) => {
          this.#request(endpoint, request, this.#nextRequest);
          this.#waiting.set(this.#nextRequest++, resolve);
        }).then(unwrap),
      send: (endpoint, request, options) => this.#request(endpoint, request, "no", options?.canWait),
      isCancelled: () => this.isCancelled(),
    };
  }

  #request<Request>(
    endpoint: Endpoint<Request, unknown>,
    request: Request,
    wait: "no" | "blocked" | number,
    canWait = false,
  ): void {
    this.post({ _tag: "Request", endpoint: endpoint.name, request, wait });
    if (!canWait) this.ring();
  }

  #blockForReply(): Reply {
    const { cells, mail } = this.#data;
    for (;;) {
      const seen = Atomics.load(cells, Cell.wake);
      this.#exitIfRetired();
      const reply = receive<Reply>(mail);
      if (reply) return reply;
      Atomics.wait(cells, Cell.wake, seen);
    }
  }

  /** Deno cannot stop a busy thread from outside, so the thread stops itself at its first chance. */
  #exitIfRetired(): void {
    if (Atomics.load(this.#data.cells, Cell.retired) !== 0) process.exit(1);
  }
}
