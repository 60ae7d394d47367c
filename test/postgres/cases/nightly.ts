import { expect, test } from "bun:test";
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { seededRandom } from "@hibana/task";
import { useDuckDb } from "../../support/duckdb.ts";
import { CLI, RUNTIMES, usePrograms } from "../../support/programs.ts";
import { sql, url } from "../rig.ts";

const example = join(import.meta.dirname, "../../../examples/nightly-etl");
const folder = usePrograms()();
const duck = await useDuckDb();
const random = seededRandom(1, 0);
const below = (end) => Math.floor(random() * end);
const pick = (...choices) => choices[below(choices.length)];
let changesMade = 0;

/** A change to an order of one of these days of January. No two have one time, and they come in any order. */
function changeOf(days) {
  const day = pick(...days);
  const id = day * 1000 + below(400);
  const [email, cents] = [`c${id % 60}@example.com`, below(300_000)];
  return {
    id,
    customer: pick(email, email.toUpperCase(), ` ${email} `),
    placed: below(50) === 0 ? "unknown" : `2027-01-0${day}T${pick("10:00:00Z", "12:00:00+02:00")}`,
    updated: new Date(Date.UTC(2027, 0, 5) + below(1e4) * 1e5 + changesMade++).toISOString(),
    status: pick("open", "paid", "Paid", "cancelled", "CANCELLED"),
    amount:
      below(50) === 0 ? pick("", "1.005", "free") : pick(cents / 100, `$${(cents / 100).toLocaleString("en-US")}`),
  };
}

/** The example's own files of a night, and larger ones. */
function deliver(night, days) {
  const dir = join(folder.dir, "inbox", night);
  mkdirSync(dir, { recursive: true });
  cpSync(join(example, night), dir, { recursive: true });
  const [forCsv, forJson] = [0, 1].map(() => Array.from({ length: 1500 }, () => changeOf(days)));
  const lines = forCsv.map((change) =>
    Object.values(change)
      .map((cell) => `"${cell}"`)
      .join(),
  );
  const sentTwice = lines.slice(0, 100);
  writeFileSync(
    join(dir, "bulk.csv.gz"),
    gzipSync([Object.keys(forCsv[0]).join(), ...lines, ...sentTwice, ""].join("\n")),
  );
  writeFileSync(join(dir, "bulk.jsonl"), forJson.map((change) => JSON.stringify(change)).join("\n"));
}

const inSchema = (statement) => sql(`SET LOCAL search_path = nightly; ${statement}`);

const ON_CLUSTER = [...RUNTIMES.Bun, CLI, "run", "--master", "local-cluster[2,1,256]"];

async function run(command = RUNTIMES.Bun, ...day) {
  const argv = [...command, join(example, "etl.ts"), "inbox", "lake", ...day];
  const { code, stdout, stderr } = await folder.run(argv, "", {
    DATABASE_URL: `${url}?options=-csearch_path%3Dnightly`,
  });
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return stdout.split("\n")[0];
}

const FIELDS = ["id", "customer", "placed", "updated", "status", "amount"];

/** The whole job in SQL, over all the files at once. */
async function defineInDuckDb() {
  const inbox = join(folder.dir, "inbox");
  const sources = readdirSync(inbox, { recursive: true }).flatMap((name) => {
    const path = join(inbox, name);
    if (name.includes(".json"))
      return `read_json('${path}', columns = { ${FIELDS.map((field) => `${field}: 'VARCHAR'`)} })`;
    return name.includes(".csv") ? `read_csv('${path}', header = true, all_varchar = true, null_padding = true)` : [];
  });
  const customers = (await inSchema("TABLE customers")).map(({ email, region }) => `('${email}', '${region}')`);
  await duck.query(`SET TimeZone = 'UTC';
    CREATE OR REPLACE TABLE latest AS
      SELECT id::int AS id, lower(trim(customer)) AS customer, try_cast(placed AS timestamptz)::date::text AS day,
        updated::timestamptz AS updated, lower(status) AS status, regexp_replace(amount, '[$, ]', '', 'g') AS written
      FROM (${sources.map((source) => `SELECT ${FIELDS} FROM ${source}`).join(" UNION ALL ")})
      WHERE day IS NOT NULL AND regexp_full_match(written, '\\d+(\\.\\d\\d?)?')
      QUALIFY row_number() OVER (PARTITION BY id ORDER BY updated::timestamptz DESC) = 1;
    CREATE OR REPLACE TABLE totals AS
      SELECT day, coalesce(region, 'unknown') AS region, count(*)::int AS orders, sum(written::decimal(14, 2))::text AS revenue
      FROM latest LEFT JOIN (VALUES ${customers}) AS customers (email, region) ON customer = email
      WHERE status <> 'cancelled' GROUP BY ALL`);
}

const totals = () =>
  inSchema("SELECT to_char(day, 'YYYY-MM-DD') AS day, region, orders, revenue FROM daily_totals ORDER BY 1, 2");

async function expectDuckDbsAnswers(days) {
  await defineInDuckDb();
  const wanted = await duck.query("FROM totals ORDER BY day, region");
  expect(new Set(wanted.map(({ day }) => day)).size).toBe(days);
  expect(await totals()).toEqual(wanted);
  const lake = `read_parquet('${folder.dir}/lake/orders/*/*.parquet', hive_partitioning = true)`;
  const shared = "id::int AS id, customer, day::text AS day, epoch_ms(updated) AS updated, status";
  expect(await duck.query(`SELECT ${shared}, cents::int AS cents FROM ${lake} ORDER BY id`)).toEqual(
    await duck.query(`SELECT ${shared}, (written::decimal(14, 2) * 100)::int AS cents FROM latest ORDER BY id`),
  );
}

/** What shows that a day was left alone: its files, and the versions of its rows. */
async function versionOf(day) {
  const files = readdirSync(join(folder.dir, `lake/orders/day=${day}`)).map((name) => [
    name,
    Bun.file(join(folder.dir, `lake/orders/day=${day}`, name)).lastModified,
  ]);
  return [files, await inSchema(`SELECT xmin::text FROM daily_totals WHERE day = '${day}'`)];
}

test("the nightly ETL gives DuckDB's answers on its first night, after a day's rerun, and on its second, on a cluster", async () => {
  await sql("CREATE SCHEMA nightly");
  await inSchema(`${readFileSync(join(example, "schema.sql"), "utf8")};
    INSERT INTO customers SELECT 'c' || n || '@example.com', 'region ' || n % 4 FROM generate_series(10, 50) n`);
  deliver("night-1", [1, 2]);
  expect(await run()).toMatch(/^4 files, \d{3} bad records, 2 days$/);
  await expectDuckDbsAnswers(2);
  const firstDay = await versionOf("2027-01-01");

  // That day's output is damaged, and its rerun must also remove what no longer belongs.
  await inSchema("UPDATE daily_totals SET region = 'old ' || region, revenue = 0 WHERE day = '2027-01-02'");
  const secondDay = join(folder.dir, "lake/orders/day=2027-01-02");
  cpSync(join(secondDay, readdirSync(secondDay)[0]), join(secondDay, "part-00099.parquet"));
  expect(await run(RUNTIMES.Bun, "2027-01-02")).toMatch(/^4 files, \d{3} bad records, 1 days$/);
  await expectDuckDbsAnswers(2);

  deliver("night-2", [2, 3]);
  expect(await run(ON_CLUSTER)).toMatch(/^3 files, \d+ bad records, 2 days$/);
  await expectDuckDbsAnswers(3);
  expect(await versionOf("2027-01-01")).toEqual(firstDay);

  const thirdDay = await versionOf("2027-01-03");
  expect(await run()).toBe("0 files, 0 bad records, 0 days");
  expect([await versionOf("2027-01-01"), await versionOf("2027-01-03")]).toEqual([firstDay, thirdDay]);
});
