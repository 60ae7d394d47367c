// Times a write to PostgreSQL and a read of every column against Spark's JDBC source, on two cores that the server shares,
// and checks that both write the same rows and get the same answer.
// Usage: bun bench/postgres.ts [--no-spark]
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { createContext } from "hibana";
import pg from "pg";
import { installPackages } from "../scripts/apt.ts";
import { PASSWORD, startPostgres } from "../test/postgres/server.ts";
import { here, printHeader, printRow } from "./peers.ts";

const ROWS = 1_000_000;
const PARTITIONS = 2;
const RUNS = 5;
const JDBC_DRIVER = "/usr/share/java/postgresql.jar";
const COLUMNS = "id int8, customer text, city text, quantity int, price numeric(12, 2), weight float8, at timestamptz";

interface Run {
  readonly step: string;
  readonly seconds: number;
  readonly answer: string;
}

// No checkpoint falls into a run.
const { url, port, stop } = await startPostgres({
  min_wal_size: "2GB",
  max_wal_size: "8GB",
  autovacuum: "off",
  ssl: "off",
});
const admin = await new pg.Client(url).connect();
// A server that has run a while reuses its log's files after a checkpoint. A new one would have the first engine make them.
await admin.query(
  "CREATE TABLE filler AS SELECT repeat('x', 1000) FROM generate_series(1, 1000000); DROP TABLE filler",
);
for (let run = 0; run < RUNS; run++) {
  await admin.query(`CREATE TABLE hibana_${run} (${COLUMNS}); CREATE TABLE spark_${run} (${COLUMNS})`);
}

async function runHibana(): Promise<Run[]> {
  await admin.query("CHECKPOINT");
  await using sc = await createContext({ master: "local[2]" });
  const cities = ["Lagos", "São Paulo", "Zürich", "Paris, Texas"];
  const orderOf = (n: number) => ({
    id: BigInt(n),
    customer: `customer ${(n * 7919) % 100_000}`,
    city: cities[n % 4],
    quantity: n % 50,
    price: ((n * 31) % 99_991) / 100,
    weight: (n % 1000) / 8,
    at: new Date(1.7e12 + n * 37),
  });
  const runs: Run[] = [];
  async function time(step: string, body: (run: number) => PromiseLike<unknown>): Promise<void> {
    for (let run = 0; run < RUNS; run++) {
      const start = performance.now();
      const answer = String(await body(run));
      runs.push({ step, seconds: (performance.now() - start) / 1000, answer });
    }
  }
  const orders = sc.range(0, ROWS, 1, PARTITIONS).map(orderOf);
  await time("write", (run) => orders.saveToPostgres(url, `hibana_${run}`).then(() => ""));
  await admin.query("VACUUM ANALYZE hibana_0");
  await time("read", () =>
    sc
      .postgres<ReturnType<typeof orderOf>>(url, { table: "hibana_0", partitions: PARTITIONS })
      .map(({ id, customer, city, quantity, price, weight, at }) => {
        const sizes = Number(id) + customer.length + city.length + quantity;
        return sizes + Math.round(price * 100) + weight * 8 + (at.getTime() % 1000);
      })
      .sum(),
  );
  return runs;
}

async function runSpark(): Promise<Run[]> {
  if (!existsSync(JDBC_DRIVER)) installPackages(["libpostgresql-jdbc-java"], `Put the JDBC driver at ${JDBC_DRIVER}.`);
  await admin.query("CHECKPOINT");
  const peer = { PEER_SOURCE: here("postgres.scala"), PEER_CLASS: "PostgresPeer", SPARK_DIST_CLASSPATH: JDBC_DRIVER };
  const jdbc = `jdbc:postgresql://127.0.0.1:${port}/postgres?user=hibana&password=${encodeURIComponent(PASSWORD)}`;
  const args = [jdbc, ROWS, PARTITIONS, RUNS].map(String);
  const output = execFileSync(here("spark-peer"), args, { env: { ...process.env, ...peer }, encoding: "utf8" });
  const digest = (table: string): string => `(SELECT sum(hashtextextended(t::text, 0)) FROM ${table} t)`;
  const { rows } = await admin.query(`SELECT ${digest("hibana_0")} = ${digest("spark_0")} AS same`);
  if (!rows[0].same) throw new Error("Spark wrote other rows than Hibana.");
  return output.split("\n").flatMap((line) => (line.startsWith("{") ? [JSON.parse(line)] : []));
}

const engines = [await runHibana(), process.argv.includes("--no-spark") ? [] : await runSpark()];
await admin.end();
await stop();

printHeader(["Step", "Hibana (s)", "Spark (s)", "Times as fast", "First runs (s)"]);
for (const step of ["write", "read"]) {
  const runs = engines.map((all) => all.filter((run) => run.step === step));
  const answers = new Set(runs.flat().map(({ answer }) => answer));
  if (answers.size > 1) throw new Error(`${step}: the answers differ: ${[...answers].join(", ")}`);
  const [ours, theirs] = runs.map((some) => Math.min(...some.map(({ seconds }) => seconds)));
  const firsts = runs.flatMap(([first]) => first?.seconds.toFixed(2) ?? []).join(" and ");
  printRow([step, ours.toFixed(2), theirs.toFixed(2), (theirs / ours).toFixed(1), firsts]);
}
