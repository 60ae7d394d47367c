import { randomInt } from "node:crypto";
import { type Connection, PREPARE, quoteName, stateOf } from "../connection.ts";
import type { Target } from "../staged-rows.ts";

const PREFIX = "hibana_staging_";
/** The first half of our advisory locks. The second is the number in a staging table's name. */
const LOCK_SPACE = 0x6869_6261;
const NO_PRIVILEGE = "42501";

export const PART = quoteName("hibana part");

const LEFTOVERS = `SELECT substr(relname, ${PREFIX.length + 1})::int AS id
  FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
  WHERE nspname = $1 AND relname ~ '^${PREFIX}[1-9][0-9]{8}$' AND relpersistence = 'u' AND pg_has_role(relowner, 'USAGE')`;

/** Attempts that lost may still be copying, and a cancelled publish inserting. */
const END_WRITERS = `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
  WHERE relation = to_regclass($1) AND datname = current_database() AND usename = session_user
    AND pid <> pg_backend_pid() AND (mode = 'RowExclusiveLock' OR pid = $2)`;

/** An unlogged table that all attempts of a save copy into. Its save's transaction holds an advisory lock for it. */
export class Staging {
  readonly sql: string;
  private readonly lock: string;
  private readonly schema: string;
  private ownerPid = 0;

  constructor(schema: string, id = randomInt(1e8, 1e9)) {
    this.schema = schema;
    this.sql = `${quoteName(schema)}.${PREFIX}${id}`;
    this.lock = `${LOCK_SPACE}, ${id}`;
  }

  /**
   * Leaves the connection in the transaction that will publish. A crash of the server, which empties the table, thus
   * ends the save too.
   */
  async create(connection: Connection, { columns }: Target): Promise<void> {
    const definitions = [`${PART} int8`, ...columns.map(({ name, type }) => `${quoteName(name)} ${type.sql}`)];
    await connection
      .run(
        "BEGIN",
        `CREATE UNLOGGED TABLE ${this.sql} (${definitions.join(", ")}) WITH (autovacuum_enabled = off)`,
        // The session's lock only bridges the two transactions, so that a pooler may come between us and the server.
        `SELECT pg_advisory_lock(${this.lock})`,
        "COMMIT",
        "BEGIN ISOLATION LEVEL READ COMMITTED",
        `SELECT pg_advisory_xact_lock(${this.lock})`,
        `SELECT pg_advisory_unlock(${this.lock})`,
        PREPARE,
      )
      .catch((error) => {
        if (stateOf(error) !== NO_PRIVILEGE) throw error;
        throw new Error(
          `a save stages its rows in a table of its own, but ${error.message}. Grant CREATE on "${this.schema}", or give a stagingSchema.`,
        );
      });
    [{ pid: this.ownerPid }] = await connection.rows<{ pid: number }>("SELECT pg_backend_pid() AS pid");
  }

  async index(connection: Connection): Promise<void> {
    await connection.rows(END_WRITERS, [this.sql, 0]);
    await connection.run(`CREATE INDEX ON ${this.sql} (${PART})`, `ANALYZE ${this.sql} (${PART})`);
  }

  async drop(connection: Connection): Promise<void> {
    await connection.rows(END_WRITERS, [this.sql, this.ownerPid]);
    await connection.run("SET LOCAL lock_timeout = '10s'", `DROP TABLE IF EXISTS ${this.sql}`);
  }

  /** Drops the schema's staging tables whose drivers were killed. One that is in use is left for a later save. */
  static async sweep(connection: Connection, schema: string): Promise<void> {
    for (const { id } of await connection.rows<{ id: number }>(LEFTOVERS, [schema])) {
      const { lock, sql } = new Staging(schema, id);
      const [{ free }] = await connection.rows<{ free: boolean }>(`SELECT pg_try_advisory_xact_lock(${lock}) AS free`);
      if (free) await connection.run("SET LOCAL lock_timeout = '100ms'", `DROP TABLE IF EXISTS ${sql}`).catch(() => {});
    }
  }
}
