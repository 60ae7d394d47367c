import { Buffer } from "node:buffer";
import { didYouMean } from "@hibana/core";
import { cached } from "@hibana/runtime";
import { type Connection, quoteName } from "../connection.ts";
import type { Column, PlainKind, Type } from "../types.ts";

export interface Table {
  readonly oid: number;
  /** As in `pg_class.relkind`. */
  readonly kind: string;
  readonly schema: string;
  /** Its full name, quoted. */
  readonly sql: string;
}

export interface Attribute {
  readonly name: string;
  readonly oid: number;
  readonly modifier: number;
  readonly declared: string;
  /** Whether the server fills it in when it is left out. */
  readonly hasDefault: boolean;
  readonly isNotNull: boolean;
  /** Whether the server computes it from the other columns. */
  readonly isGenerated: boolean;
}

interface TypeRow {
  readonly name: string;
  readonly kind: string;
  readonly sql: string;
  readonly bare: string;
  readonly base: number;
  readonly baseModifier: number;
  readonly item: number;
  readonly relation: number;
  readonly moneyScale: number;
}

const TYPE = `SELECT CASE typnamespace WHEN 'pg_catalog'::regnamespace THEN typname END AS name, typtype AS kind,
    format_type(oid, $2) AS sql, format_type(oid, -1) AS bare, typbasetype AS base, typtypmod AS "baseModifier",
    CASE typinput WHEN 'array_in'::regproc THEN typelem END AS item, typrelid AS relation,
    scale(0::money::numeric) AS "moneyScale"
  FROM pg_type WHERE oid = $1`;

const ATTRIBUTES = `SELECT attname AS name, atttypid AS oid, atttypmod AS modifier,
    format_type(atttypid, atttypmod) AS declared, attnotnull AS "isNotNull", attgenerated <> '' AS "isGenerated",
    atthasdef OR attidentity <> '' OR typdefault IS NOT NULL AS "hasDefault"
  FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
  WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`;

const TABLE = `SELECT pg_class.oid, relkind AS kind, nspname AS schema, relname AS name
  FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
  WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND pg_class.oid = coalesce(to_regclass($1), to_regclass($2))`;

const TABLE_NAMES = `SELECT CASE WHEN pg_table_is_visible(pg_class.oid) THEN '' ELSE nspname || '.' END || relname AS name
  FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
  WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema)' LIMIT 10000`;

/** The server would cut a longer name, and might then find another table. */
const MAX_NAME_BYTES = 63;
const PLAIN = /^(bool|int[248]|float[48]|bytea|date|jsonb?|uuid)$/;
const TEXT: Type = { kind: "text", maxLength: Infinity, sql: "text", oid: 25 };
const NUMERIC = { sql: "numeric", oid: 1700 };

/** What one connection can learn of tables and types. */
export class Catalog {
  private readonly connection: Connection;
  private readonly types = new Map<string, Promise<Type>>();

  constructor(connection: Connection) {
    this.connection = connection;
  }

  /** A name is taken letter for letter. If no table has all of it, what is before its first dot is the schema. */
  async table(name: string): Promise<Table> {
    const spellings = [[name], /^(.+?)\.(.+)$/s.exec(name)?.slice(1)].map((parts) =>
      parts?.every((part) => Buffer.byteLength(part) <= MAX_NAME_BYTES) ? parts.map(quoteName).join(".") : null,
    );
    const [found] = await this.connection.rows<Table & { name: string }>(TABLE, spellings);
    if (found) return { ...found, sql: `${quoteName(found.schema)}.${quoteName(found.name)}` };
    const names = (await this.connection.rows<{ name: string }>(TABLE_NAMES)).map((row) => row.name);
    throw new Error(`the table "${name}" does not exist.${didYouMean(name, names)}`);
  }

  attributes(relation: number): Promise<Attribute[]> {
    return this.connection.rows(ATTRIBUTES, [relation]);
  }

  async columns<Given extends Pick<Attribute, "name" | "oid" | "modifier">>(
    attributes: readonly Given[],
  ): Promise<(Given & Column)[]> {
    const columns = [];
    for (const attribute of attributes) {
      columns.push({ ...attribute, type: await this.type(attribute.oid, attribute.modifier) });
    }
    return columns;
  }

  private type(oid: number, modifier: number): Promise<Type> {
    return cached(this.types, `${oid} ${modifier}`, async () => {
      const [row] = await this.connection.rows<TypeRow>(TYPE, [oid, modifier]);
      return this.describe(row, oid, modifier);
    });
  }

  private async describe(row: TypeRow, oid: number, modifier: number): Promise<Type> {
    const { name, kind, sql, bare: castFrom } = row;
    if (kind === "d") {
      const base = await this.type(row.base, row.baseModifier);
      // Inside an array or a composite, the server expects the domain's own number.
      return base.castFrom ? base : { ...base, oid };
    }
    if (kind === "e") return { kind: "enum", sql, oid };
    if (row.item) {
      const item = await this.type(row.item, modifier);
      const isPlain = !item.castFrom && item.kind !== "array";
      if (isPlain) return { kind: "array", item, sql, oid };
      const plain = item.kind === "array" ? TEXT : item;
      return { kind: "array", item: plain, sql: `${plain.sql}[]`, oid, castFrom };
    }
    if (kind === "c") {
      const fields = await this.columns(await this.attributes(row.relation));
      if (fields.every(({ type }) => !type.castFrom)) return { kind: "composite", fields, sql, oid };
    }
    if (PLAIN.test(name)) return { kind: name as PlainKind, sql, oid };
    switch (name) {
      case "text":
      case "name":
      case "varchar":
      case "bpchar":
        return {
          kind: name === "bpchar" ? "paddedText" : "text",
          maxLength: modifier < 0 ? Infinity : modifier - 4,
          sql,
          oid,
        };
      case "timestamp":
      case "timestamptz":
      case "time":
      case "interval":
        return { kind: name, digits: Math.min(6, modifier & 0xffff), sql, oid };
      case "numeric": {
        // The scale is 11 bits with a sign.
        const limits = [(modifier - 4) >> 16, ((modifier - 4) << 21) >> 21] as const;
        return { kind: "numeric", limits: modifier < 0 ? undefined : limits, sql, oid };
      }
      case "money":
        return { kind: "numeric", limits: [19, row.moneyScale], ...NUMERIC, castFrom };
      default:
        return { ...TEXT, castFrom };
    }
  }
}

/** The column with this name. */
export function columnNamed<Named extends Column>(columns: readonly Named[], name: string, owner: string): Named {
  const found = columns.find((column) => column.name === name);
  if (found) return found;
  const names = columns.map((column) => column.name);
  throw new Error(`${owner} has no column "${name}".${didYouMean(name, names) || ` It has ${names.join(", ")}.`}`);
}
