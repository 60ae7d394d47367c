// Loads the new CSV and JSON files of an inbox into Parquet, and the totals of their days into PostgreSQL.
//
//   psql "$DATABASE_URL" -f schema.sql
//   bun etl.ts "night-*" lake               Each night: the files that it has not loaded yet
//   bun etl.ts "night-*" lake 2027-01-02    One day again, from all the files
//
// Each save is all or nothing, and files count as loaded only at the end. So a run that fails can simply be repeated.
import * as Schema from "effect/Schema";
import { createContext } from "hibana";

const [inbox, lake, rerunDay] = process.argv.slice(2);
const url = process.env.DATABASE_URL as string;

/** "$1,204.10" or 1204.1, as whole cents, which add up exactly. */
const Cents = Schema.transform(Schema.Union(Schema.String, Schema.Number), Schema.Int, {
  decode(amount) {
    const text = String(amount).replace(/[$, ]/g, "");
    return /^\d+(\.\d\d?)?$/.test(text) ? Math.round(Number(text) * 100) : Number.NaN;
  },
  encode: (cents) => cents / 100,
});
const Word = Schema.compose(Schema.Trim, Schema.Lowercase);
const Change = Schema.Struct({
  id: Schema.compose(Schema.Union(Schema.Number, Schema.NumberFromString), Schema.Int),
  customer: Word,
  placed: Schema.Date,
  updated: Schema.Date,
  status: Word,
  cents: Schema.propertySignature(Cents).pipe(Schema.fromKey("amount")),
});
type Order = typeof Change.Type & { day: Date };

await using sc = await createContext();

const ledger = sc.postgres<{ path: string }>(url, { table: "loaded_files" });
const loaded = new Set(await ledger.map(({ path }) => path).collect());
const paths = (await sc.listFiles(inbox)).map(({ path }) => path).filter((path) => rerunDay || !loaded.has(path));

const options = { schema: Change, onBadRecord: "keep" } as const;
const ofKind = (kind: string): string[] => paths.filter((path) => path.includes(kind));
const records = sc
  .csv(ofKind(".csv"), options)
  .union(sc.json(ofKind(".json"), options))
  .cache();
const rejects = records.flatMap((record) => ("badRecord" in record ? [record.badRecord] : []));
const changes = records.flatMap((record): Order[] =>
  "badRecord" in record ? [] : [{ ...record, day: new Date(record.placed.toISOString().slice(0, 10)) }],
);

// A late change to an old order brings its whole day up to date.
const days = rerunDay
  ? [new Date(rerunDay)]
  : await changes
      .map(({ day }) => day)
      .distinct()
      .collect();
const times = new Set(days.map(Number));
const isDue = (order: Order): boolean => times.has(order.day.getTime());
const replacingDays = { mode: "overwrite", replace: days.map((day) => ({ day })) } as const;
const stored = () => sc.parquet<Order>(`${lake}/orders`).filter(isDue);

await changes
  .filter(isDue)
  .union(rerunDay || loaded.size === 0 ? sc.emptyRDD() : stored())
  .keyBy((order) => order.id)
  .reduceByKey((a, b) => (b.updated > a.updated ? b : a))
  .values()
  .saveAsParquet(`${lake}/orders`, { ...replacingDays, partitionBy: "day" });

const customers = sc.postgres<{ email: string; region: string }>(url, { table: "customers" });
const totals = stored()
  .filter((order) => order.status !== "cancelled")
  .keyBy((order) => order.customer)
  .leftOuterJoin(customers.map(({ email, region }) => [email, region]))
  .map(([, [{ day, cents }, region = "unknown"]]) => [
    { day, region },
    { orders: 1, cents },
  ])
  .reduceByKey((a, b) => ({ orders: a.orders + b.orders, cents: a.cents + b.cents }))
  .map(([key, { orders, cents }]) => ({ ...key, orders, revenue: cents / 100 }));
await totals.saveToPostgres(url, "daily_totals", replacingDays);

console.log(`${paths.length} files, ${await rejects.count()} bad records, ${days.length} days`);
await rejects.show(5);
if (!rerunDay) await sc.parallelize(paths.map((path) => ({ path }))).saveToPostgres(url, "loaded_files");
