import { cached } from "@hibana/runtime";
import { PermanentError, Permits, type Task, type Waiting, wait } from "@hibana/task";
import { Connection, describeFailure, type Server, stateOf } from "../connection.ts";

/** Bad data, a broken constraint, a refused login, a missing database, a bad query and their kin. */
const PERMANENT_STATE = /^(0A|2[1-35-8]|3[DF]|42|54)/;

/** A task needs one permit for all its connections to a server, so it never waits for one while it holds one. */
interface Seat {
  readonly permits: Permits;
  connections: number;
}

const seats = new WeakMap<Task, Map<number, Seat>>();

function seatOf(task: Task, { poolId, maxTasks }: Server): Seat {
  const own = cached(seats, task, () => new Map<number, Seat>());
  return cached(own, poolId, () => {
    const permits = new Permits(task, poolId, { concurrency: maxTasks, ratePerSecond: Infinity });
    task.defer(() => permits.close());
    return { permits, connections: 0 };
  });
}

/** A task's connection. It is closed when the task ends, if not before. */
export class TaskConnection extends Connection {
  private readonly server: Server;
  private readonly seat: Seat;
  private isSeated = false;

  private constructor(task: Task, server: Server) {
    super(server);
    this.server = server;
    this.seat = seatOf(task, server);
    task.defer(() => this.close());
  }

  static *open(task: Task, server: Server): Waiting<TaskConnection> {
    const connection = new TaskConnection(task, server);
    const { seat } = connection;
    if (seat.connections === 0) yield* wait(seat.permits.acquire());
    seat.connections++;
    connection.isSeated = true;
    yield* connection.wait(connection.open());
    return connection;
  }

  /** Waits for the server, and explains what goes wrong. */
  *wait<Value>(work: Promise<Value>): Waiting<Value> {
    const explained = work.catch((error) => {
      const message = describeFailure(this.server, error);
      const code = stateOf(error);
      throw Object.assign(new (PERMANENT_STATE.test(code ?? "") ? PermanentError : Error)(message), { code });
    });
    return yield* wait(explained);
  }

  override async close(): Promise<void> {
    await super.close();
    if (this.isSeated && --this.seat.connections === 0) this.seat.permits.release();
    this.isSeated = false;
  }
}
