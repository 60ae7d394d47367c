import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";

/** A database, as plain data. Only `url` may hold a secret, and it is never shown. */
export interface Server {
  readonly url: string;
  /** Its host, port and name. */
  readonly label: string;
  readonly connectTimeoutMs: number;
  /** The pool of permits that bounds its tasks, and that pool's size. */
  readonly poolId: number;
  readonly maxTasks: number;
}

export const { escapeIdentifier: quoteName, escapeLiteral: quoteText } = pg;

const CLOSE_TIMEOUT_MS = 1000;

/**
 * Starts every transaction. Ours idle on purpose, and a statement must not outlive a client that was cancelled or
 * killed. Older servers lack some of these settings, and one on Windows cannot watch its client.
 */
export const PREPARE = `SELECT set_config(name, value, true) FROM (VALUES
  ('idle_in_transaction_session_timeout', '0'), ('transaction_timeout', '0'), ('DateStyle', 'ISO'),
  ('client_connection_check_interval', CASE WHEN version() ~* 'visual c|msvc|mingw|windows' THEN '0' ELSE '1000' END)
) AS settings (name, value) WHERE current_setting(name, true) IS NOT NULL`;

/** The SQLSTATE of an error that the server sent. */
export function stateOf(error: unknown): string | undefined {
  return error instanceof pg.DatabaseError ? error.code : undefined;
}

export function describeFailure({ label }: Server, error: unknown): string {
  // A host with several addresses fails once for each.
  const first = error instanceof AggregateError ? error.errors[0] : error;
  const { message, detail, hint, where } = first as pg.DatabaseError;
  const column = /^COPY .*?, line \d+, column (.*)/m.exec(where ?? "")?.[1];
  const parts = [column === undefined ? message : `${message}, in the column ${column}`, detail, hint];
  return `PostgreSQL at ${label}: ${parts.flatMap((part) => (part ? part.replace(/[.?]?$/, (end) => end || ".") : [])).join(" ")}`;
}

/** One connection, which can be closed in any state. */
export class Connection {
  readonly client: pg.Client;
  /** What broke it. The driver itself would only say that it is no longer usable. */
  failure: Error | undefined;
  private closed: Promise<void> | undefined;

  constructor({ url, connectTimeoutMs }: Server) {
    this.client = new pg.Client({
      connectionString: url,
      connectionTimeoutMillis: connectTimeoutMs,
      fallback_application_name: "hibana",
      keepAlive: true,
      keepAliveInitialDelayMillis: 60_000,
    });
    this.client.on("error", (error) => {
      this.failure ??= error;
    });
  }

  async open(): Promise<void> {
    await this.client.connect();
  }

  /** Runs one statement, whose values are parameters. */
  async rows<Row = unknown>(text: string, values: readonly unknown[] = []): Promise<Row[]> {
    return (await this.result(text, values)).rows;
  }

  /** The extended protocol takes one statement only, so a query cannot end ours and start another. */
  async result(text: string, values: readonly unknown[] = []): Promise<pg.QueryResult> {
    if (this.failure) throw this.failure;
    return this.client.query({ text, values: [...values], queryMode: "extended" } as pg.QueryConfig);
  }

  /** Runs statements in one round trip. */
  async run(...statements: readonly string[]): Promise<void> {
    if (this.failure) throw this.failure;
    await this.client.query(statements.join(";\n"));
  }

  /** Starts a transaction that sees what an exported snapshot does. */
  enter(snapshot: string): Promise<void> {
    const begin = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY";
    return this.run(begin, `SET TRANSACTION SNAPSHOT ${quoteText(snapshot)}`, PREPARE);
  }

  /** Whether it keeps the process from exiting. */
  holdProcess(holds: boolean): void {
    (this.client as unknown as Record<"ref" | "unref", () => void>)[holds ? "ref" : "unref"]();
  }

  /** A transaction that is still open is rolled back. */
  close(): Promise<void> {
    this.closed ??= (async () => {
      const timer = new AbortController();
      await Promise.race([this.client.end(), sleep(CLOSE_TIMEOUT_MS, undefined, timer)]);
      timer.abort();
      this.client.connection.stream.destroy();
    })();
    return this.closed;
  }
}
