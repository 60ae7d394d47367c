import type { PostgresSaveOptions } from "@hibana/core";
import { cached } from "@hibana/runtime";
import { type Connection, quoteName, stateOf } from "../connection.ts";
import { CopyIn } from "../copy.ts";
import { partOf, StagedRows, type Target, type TargetColumn } from "../staged-rows.ts";
import type { Staged } from "../tasks/write.ts";
import { Catalog, columnNamed, type Table } from "./catalog.ts";
import { PART, type Staging } from "./staging.ts";

/** The driver's own rows in the staging table: the entries of `replace`. */
const DRIVER = -1;
/** With more shapes than this, an index costs less than a scan for each. */
const MAX_SCANS = 8;
const NO_UNIQUE_INDEX = "42P10";

/**
 * Tables whose rows the DELETE just planned would remove or change. Its locks show what it reaches through views and
 * partitions. If it empties those tables, their references to each other do not count.
 */
const DEPENDENTS = `WITH reached AS (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock')
  SELECT conrelid::regclass::text AS name FROM pg_constraint WHERE contype = 'f' AND confdeltype IN ('c', 'n', 'd')
    AND confrelid IN (TABLE reached) AND NOT ($1 AND conrelid IN (TABLE reached))`;

const namesOf = (columns: readonly TargetColumn[]): string => columns.map(({ name }) => quoteName(name)).join(", ");

const oldValue = ({ name }: TargetColumn): string => `old.${quoteName(name)}`;

/** A staged value, as the table's type. */
function stagedValue({ name, type }: TargetColumn, alias = "staged"): string {
  return `${alias}.${quoteName(name)}${type.castFrom ? `::${type.castFrom}` : ""}`;
}

/** The statements that move a save's winning rows from its staging table into its table. */
export class Publisher {
  readonly table: Table;
  readonly target: Target;
  private readonly connection: Connection;
  private readonly options: PostgresSaveOptions;
  private readonly key: readonly TargetColumn[];
  private readonly replaced: readonly TargetColumn[];

  private constructor(connection: Connection, table: Table, target: Target, options: PostgresSaveOptions) {
    this.connection = connection;
    this.table = table;
    this.target = target;
    this.options = options;
    const named = (name: string): TargetColumn => columnNamed(target.columns, name, target.label);
    this.key = [options.key ?? []].flat().map(named);
    this.replaced = Object.keys(options.replace?.[0] ?? {}).map(named);
  }

  static async of(connection: Connection, name: string, options: PostgresSaveOptions): Promise<Publisher> {
    const catalog = new Catalog(connection);
    const table = await catalog.table(name);
    const key = [options.key ?? []].flat();
    const columns = (await catalog.columns(await catalog.attributes(table.oid))).map(
      ({ name, type, declared, hasDefault, isNotNull, isGenerated }) => ({
        ...{ name, type, declared, isGenerated },
        isNeeded: isNotNull && !hasDefault,
        tellsAbsence: hasDefault || options.mode === "upsert" || table.kind === "v",
        // A null conflicts with nothing, so each run would add its row again.
        required: key.includes(name) ? "is in the upsert's key" : undefined,
      }),
    );
    return new Publisher(connection, table, { label: `the table "${name}"`, columns }, options);
  }

  /** Finds what would stop the publish whatever the rows are, before any task runs. It keeps no locks. */
  async check(staging: Staging): Promise<void> {
    const { connection, table, options, target } = this;
    await connection.run("SAVEPOINT trial");
    const isGiven = (column: TargetColumn): boolean => this.key.includes(column) || column.isNeeded;
    const given = target.columns.flatMap((column, index) => (isGiven(column) ? index : []));
    await connection.rows(`EXPLAIN ${this.insert(staging, given, [])}`).catch((error) => {
      if (stateOf(error) !== NO_UNIQUE_INDEX) throw error;
      throw new Error(`an upsert needs a primary key or a unique index on (${namesOf(this.key)}) of ${target.label}.`);
    });
    if (options.mode === "overwrite") {
      await connection.rows(`EXPLAIN DELETE FROM ${table.sql}`);
      const empties = !options.replace && table.kind !== "v";
      const [dependent] = await connection.rows<{ name: string }>(DEPENDENTS, [empties]);
      if (dependent) {
        throw new Error(
          `overwriting ${target.label} would delete or change the rows of ${dependent.name} that refer to it. Use mode "upsert".`,
        );
      }
    }
    await connection.run("ROLLBACK TO trial", "RELEASE trial");
    this.replacements();
  }

  /** Does all but commit. */
  async publish(staging: Staging, results: readonly Staged[]): Promise<void> {
    const { connection, options, table } = this;
    const partsByShape = new Map<string, bigint[]>();
    for (const { writer, shapes } of results) {
      for (const [id, given] of shapes.entries()) {
        cached(partsByShape, JSON.stringify(given), () => []).push(partOf(writer, id));
      }
    }
    const winners = [...partsByShape.values()].flat();
    if (options.mode === "upsert") await this.refuseRepeatedKeys(staging, winners);
    if (options.replace) await this.stageReplacements(staging, winners);
    if (options.mode === "overwrite") {
      // Readers go on, and see the old rows or the new. TRUNCATE would block them, and show a snapshot neither.
      const only = options.replace ? `AS old WHERE ${this.isReplaced(staging, oldValue)}` : "";
      await connection.run(`LOCK ${table.sql} IN SHARE ROW EXCLUSIVE MODE`, `DELETE FROM ${table.sql} ${only}`);
    }
    if (partsByShape.size > MAX_SCANS) await staging.index(connection);
    for (const [given, parts] of partsByShape) await connection.run(this.insert(staging, JSON.parse(given), parts));
  }

  private rowsOf(staging: Staging, parts: readonly bigint[], join = ""): string {
    return `FROM ${staging.sql} AS staged ${join} WHERE staged.${PART} = ANY ('{${parts.join()}}')`;
  }

  /** Columns that are not given get their defaults, and in an upsert keep their values. */
  private insert(staging: Staging, given: readonly number[], parts: readonly bigint[]): string {
    const { key, table, target } = this;
    const columns = given.map((index) => target.columns[index]).filter(({ isGenerated }) => !isGenerated);
    // The server checks NOT NULL before it looks for a conflict, so an upsert offers it the old row's values.
    const kept = target.columns.filter((column) => key.length > 0 && column.isNeeded && !columns.includes(column));
    const isOld = key.map((column) => `${oldValue(column)} = ${stagedValue(column)}`).join(" AND ");
    const join = kept.length > 0 ? `LEFT JOIN ${table.sql} AS old ON ${isOld}` : "";
    const values = [...columns.map((column) => stagedValue(column)), ...kept.map(oldValue)];
    const names = values.length > 0 ? `(${namesOf([...columns, ...kept])})` : "";
    // An identity column takes a record's value, as it does from COPY.
    const into = `INSERT INTO ${table.sql} ${names} OVERRIDING SYSTEM VALUE`;
    const select = `SELECT ${values.join(", ")} ${this.rowsOf(staging, parts, join)}`;
    if (key.length === 0) return `${into} ${select}`;
    const changes = columns
      .filter((column) => !key.includes(column))
      .map(({ name }) => `${quoteName(name)} = excluded.${quoteName(name)}`);
    // Two upserts that lock their rows in one order cannot deadlock.
    const order = key.map((column) => stagedValue(column)).join(", ");
    const action = changes.length > 0 ? `UPDATE SET ${changes.join(", ")}` : "NOTHING";
    return `${into} ${select} ORDER BY ${order} ON CONFLICT (${namesOf(key)}) DO ${action}`;
  }

  private async refuseRepeatedKeys(staging: Staging, winners: readonly bigint[]): Promise<void> {
    const key = this.key.map((column) => stagedValue(column)).join(", ");
    const [repeated] = await this.connection.rows<{ key: string }>(
      `SELECT ROW(${key})::text AS key ${this.rowsOf(staging, winners)} GROUP BY ${key} HAVING count(*) > 1 LIMIT 1`,
    );
    if (!repeated) return;
    throw new Error(
      `several records have the key (${namesOf(this.key)}) = ${repeated.key}. Choose one for each key first, as with reduceByKey.`,
    );
  }

  private replacements(): StagedRows {
    const columns = this.target.columns.map((column) => ({ ...column, tellsAbsence: false }));
    const rows = new StagedRows({ ...this.target, columns }, DRIVER);
    for (const entry of this.options.replace ?? []) rows.add(entry);
    return rows;
  }

  private isReplaced(staging: Staging, cellOf: (column: TargetColumn) => string): string {
    const matches = this.replaced.map((column) => {
      const mayBeNull = this.options.replace?.some((entry) => entry[column.name] === null);
      return ` AND ${cellOf(column)} ${mayBeNull ? "IS NOT DISTINCT FROM" : "="} ${stagedValue(column, "entry")}`;
    });
    // Materialised, the entries are found once, whichever way the server joins them.
    const entries = `WITH entry AS MATERIALIZED (SELECT * ${this.rowsOf(staging, [partOf(DRIVER, 0)])})`;
    return `EXISTS (SELECT FROM (${entries} TABLE entry) AS entry WHERE true${matches.join("")})`;
  }

  private async stageReplacements(staging: Staging, winners: readonly bigint[]): Promise<void> {
    const copy = new CopyIn(staging.sql).start(this.connection);
    await copy.send(this.replacements().out.take());
    await copy.finish();
    const values = this.replaced.map((column) => stagedValue(column)).join(", ");
    const [outside] = await this.connection.rows<{ values: string }>(
      `SELECT ROW(${values})::text AS values ${this.rowsOf(staging, winners)}
        AND NOT ${this.isReplaced(staging, stagedValue)} LIMIT 1`,
    );
    if (outside)
      throw new Error(`a record has (${namesOf(this.replaced)}) = ${outside.values}, which is not in replace.`);
  }
}
