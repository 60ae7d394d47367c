// The queries of queries.json as a user would write them: closures, with no hints.
import type { HibanaContext, RDD } from "hibana";

type Queries = Readonly<Record<string, (sc: HibanaContext, dir: string) => Promise<number[]>>>;

interface Item {
  orderId: bigint;
  quantity: number;
  price: number;
  discount: number;
  flag: string;
  state: string;
  shipped: Date;
  month: string;
}

interface Event {
  time: number;
  type: string;
  user: { id: string; city: string };
  page: { path: string };
  cents: number;
}

type Customer = { id: bigint; segment: string; country: string };
type Order = { id: bigint; customer: bigint; priority: string };

const add = (a: number, b: number): number => a + b;
const net = (item: Item): number => Number(item.price) * (1 - item.discount);

async function countAndSum(values: RDD<number>): Promise<number[]> {
  const { count, sum } = await values.stats();
  return [count, sum];
}

async function countAndMax(values: RDD<number>): Promise<number[]> {
  const { count, max } = await values.stats();
  return [count, max];
}

export const firstQueries: Queries = {
  scan: (sc, dir) =>
    countAndSum(
      sc
        .parquet<Item>(`${dir}/items.parquet`)
        .filter((item) => item.discount >= 0.05 && item.discount <= 0.07 && item.quantity < 24)
        .map((item) => Number(item.price) * item.discount),
    ),
  async summary(sc, dir) {
    const groups = await sc
      .parquet<Item>(`${dir}/items.parquet`)
      .map((item) => [[item.flag, item.state], { n: 1, units: item.quantity, net: net(item) }])
      .reduceByKey((a, b) => ({ n: a.n + b.n, units: a.units + b.units, net: a.net + b.net }))
      .values()
      .collect();
    const most = (["n", "units", "net"] as const).map((name) => Math.max(...groups.map((group) => group[name])));
    return [groups.length, ...most];
  },
  star(sc, dir) {
    const clinics = sc
      .parquet<Customer>(`${dir}/customers.parquet`)
      .filter((customer) => customer.segment === "clinic" && customer.id > 0)
      .keyBy((customer) => customer.id);
    const orders = sc
      .parquet<Order>(`${dir}/orders.parquet`)
      .filter((order) => order.priority === "high")
      .keyBy((order) => order.customer);
    const countries = orders.join(clinics).map(([, [order, customer]]) => [order.id, customer.country]);
    return countAndMax(
      sc
        .parquet<Item>(`${dir}/items.parquet`)
        .keyBy((item) => item.orderId)
        .join(countries)
        .map(([, [item, country]]) => [country, net(item)])
        .reduceByKey(add)
        .values(),
    );
  },
  week(sc, dir) {
    const [from, to] = [new Date("2024-03-04"), new Date("2024-03-11")];
    return countAndSum(
      sc
        .parquet<Item>(`${dir}/items.parquet`)
        .filter((item) => item.shipped >= from && item.shipped < to)
        .map((item) => item.quantity),
    );
  },
  month: (sc, dir) =>
    countAndSum(
      sc
        .parquet<Item>(`${dir}/items-by-month`)
        .filter((item) => item.month === "2023-07")
        .map((item) => item.quantity),
    ),
  csv: (sc, dir) =>
    countAndMax(
      sc
        .csv(`${dir}/items.csv`)
        .filter((item) => item.mode !== "post")
        .map((item) => [item.supplier, Number(item.price) * (1 - Number(item.discount))])
        .reduceByKey(add)
        .values(),
    ),
  json: (sc, dir) =>
    countAndMax(
      sc
        .jsonLines<Event>(`${dir}/events.jsonl`)
        .filter((event) => event.type === "buy")
        .map((event) => [[event.user.city, event.page.path], event.cents])
        .reduceByKey(add)
        .values(),
    ),
  latest: (sc, dir) =>
    countAndSum(
      sc
        .jsonLines<Event>(`${dir}/events.jsonl`)
        .keyBy((event) => event.user.id)
        .reduceByKey((a, b) => (a.time > b.time ? a : b))
        .map(([, event]) => event.cents),
    ),
};

interface Trip {
  started: Date;
  rider: number;
  city: string | null;
  km: number | null;
  fare: number | null;
  tip: number | null;
  shared: boolean | null;
  payment: { kind: string; fee: number | null } | null;
}

interface Ticket {
  state: string;
  owner?: { team: string };
  minutes: number | null;
  urgent?: boolean;
  parts: { sku: string; count: number }[];
}

const trips = (sc: HibanaContext, dir: string): RDD<Trip> => sc.parquet<Trip>(`${dir}/trips.parquet`);
const isAlone = ({ shared }: Trip): boolean => !shared;
const paid = ({ fare, tip }: Trip): number => (fare ?? 0) + (tip ?? 0);

function amountDue({ amount, rebate }: Record<string, string>): number {
  const off = rebate === "" ? 0 : Number(rebate);
  return Number(amount) - off;
}

export const furtherQueries: Queries = {
  tips: (sc, dir) =>
    countAndSum(
      trips(sc, dir)
        .filter((trip) => (trip.fare ?? 0) > 10 && trip.km !== null && isAlone(trip))
        .map(({ tip, fare }) => (tip ?? 0) / (fare as number)),
    ),
  fees: (sc, dir) =>
    countAndMax(
      trips(sc, dir)
        .map((trip) => ({ ...trip, kind: trip.payment?.kind ?? "cash" }))
        .filter(({ kind }) => kind !== "cash")
        .map(({ city, kind, payment }) => [[city, kind], payment?.fee ?? 0])
        .reduceByKey(add)
        .values(),
    ),
  tiers(sc, dir) {
    const riders = sc.parquet<{ id: number; tier: string | null }>(`${dir}/riders.parquet`).keyBy(({ id }) => id);
    return countAndMax(
      trips(sc, dir)
        .filter(({ km }) => km !== null && km > 30)
        .keyBy(({ rider }) => rider)
        .join(riders)
        .values()
        .map(([trip, rider]) => ({ ...trip, tier: rider.tier }))
        .map((trip) => [trip.tier, paid(trip)])
        .reduceByKey(add)
        .values(),
    );
  },
  habits(sc, dir) {
    const autumn = new Date("2025-10-01");
    return countAndSum(
      trips(sc, dir)
        .filter((trip) => trip.started >= autumn && trip.km !== null)
        .groupBy((trip) => trip.rider)
        .map(([, own]) => {
          const lengths = own.map(({ km }) => km as number);
          return Math.max(...lengths) - Math.min(...lengths);
        }),
    );
  },
  shops: (sc, dir) =>
    countAndMax(
      sc
        .csv(`${dir}/invoices.csv`)
        .filter(({ status }) => status !== "void")
        .map((invoice) => [invoice.shop, amountDue(invoice)])
        .reduceByKey(add)
        .values(),
    ),
  labels: (sc, dir) =>
    countAndMax(
      sc
        .csv(`${dir}/invoices.csv`)
        .flatMap(({ status, labels }) => (status === "open" ? labels.split(";") : []))
        .map((label) => [label, 1])
        .reduceByKey(add)
        .values(),
    ),
  teams: (sc, dir) =>
    countAndMax(
      sc
        .jsonLines<Ticket>(`${dir}/tickets.jsonl`)
        .filter((ticket) => ticket.state === "closed")
        .map(({ owner, urgent = false, minutes }) => [[owner?.team ?? null, urgent], minutes ?? 0])
        .reduceByKey(add)
        .values(),
    ),
  parts: (sc, dir) =>
    countAndMax(
      sc
        .jsonLines<Ticket>(`${dir}/tickets.jsonl`)
        .filter((ticket) => ticket.state === "open")
        .flatMap((ticket) => ticket.parts.map(({ sku, count }): [string, number] => [sku, count]))
        .reduceByKey(add)
        .values(),
    ),
};
