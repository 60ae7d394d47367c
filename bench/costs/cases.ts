// Jobs whose time or memory could outgrow their data. Runs one, and prints what it took as JSON.
// Usage: cases.ts NAME SCALE
import { createContext, type HibanaContext } from "hibana";

interface Case {
  /** What the job handles at this scale. */
  readonly size: (scale: number) => string;
  readonly master?: string;
  readonly conf?: Readonly<Record<string, string>>;
  /** Gives the part to be timed, which says whether its answer was right. */
  readonly prepare: (sc: HibanaContext, scale: number) => () => Promise<boolean>;
}

const MB = 1e6;
const millions = (count: number, what: string): string => `${count / 1e6} million ${what}`;
const upTo = <T>(length: number, item: (index: number) => T): T[] => Array.from({ length }, (_, index) => item(index));

export const cases: Readonly<Record<string, Case>> = {
  objectAccumulator: {
    size: (scale) => millions(400_000 * scale, "fields"),
    prepare: (sc, scale) => async () => {
      const fields = await sc
        .range(0, 400_000 * scale, 1, 2)
        .map((i): [number, string] => [i % 4, `u${i}`])
        .aggregateByKey(
          {} as Record<string, number>,
          (seen, user) => {
            seen[user] = 1;
            return seen;
          },
          (a, b) => Object.assign(a, b),
        )
        .map(([, seen]) => Object.keys(seen).length)
        .sum();
      return fields === 400_000 * scale;
    },
  },
  lateLargeRecords: {
    size: (scale) => `${300 * scale} of 5 MB`,
    conf: { "executor.memory": "128m" },
    prepare: (sc, scale) => async () => {
      const bytes = await sc
        .range(0, 5000 + 300 * scale, 1, 1)
        .map((i) => new Uint8Array(i < 5000 ? 1 : 5 * MB).fill(1))
        .mapPartitions((records) => records.map((record) => record.length))
        .sum();
      return bytes === 5000 + 1500 * MB * scale;
    },
  },
  broadcastArray: {
    size: (scale) => `${200 * scale} MB`,
    // Each thread has a copy.
    master: "local[1]",
    prepare(sc, scale) {
      const model = new Float64Array(25 * MB * scale).fill(1);
      return async () => {
        const shared = sc.broadcast(model);
        const ids = sc.range(0, 1000, 1, 8);
        return (await ids.map((i) => shared.value[i]).sum()) === 1000;
      };
    },
  },
  broadcastMap: {
    size: (scale) => `${20 * scale} MB`,
    prepare(sc, scale) {
      const table = new Map<number, { id: number; name: string }>();
      for (let id = 0; id < 200_000 * scale; id++) table.set(id, { id, name: String(id).padEnd(84, "y") });
      return async () => {
        const shared = sc.broadcast(table);
        const ids = sc.range(0, 1000, 1, 8);
        return (await ids.map((i) => shared.value.get(i)?.id ?? 0).sum()) === 499_500;
      };
    },
  },
  sortLargeRecords: {
    size: (scale) => `${8 * scale} of 100 MB`,
    conf: { "executor.memory": "1g" },
    prepare: (sc, scale) => async () => {
      const sorted = await sc
        .range(0, 8 * scale, 1, 2)
        .map((i): [number, Uint8Array] => [(i * 7) % (8 * scale), new Uint8Array(100 * MB).fill(1)])
        .sortByKey(true, 2)
        .map(([key, bytes]) => key + bytes.length - 100 * MB)
        .collect();
      return sorted.length === 8 * scale && sorted.every((key, index) => key === index);
    },
  },
  collect: {
    size: (scale) => millions(1.7e6 * scale, "pairs"),
    prepare: (sc, scale) => async () => {
      const pairs = await sc
        .range(0, 1.7e6 * scale, 1, 8)
        .map((i) => [`w${i}`, i])
        .collect();
      return pairs.length === 1.7e6 * scale && pairs.at(-1)?.[1] === pairs.length - 1;
    },
  },
  parallelize: {
    size: (scale) => millions(1e6 * scale, "pairs"),
    prepare(sc, scale) {
      const pairs = upTo(1e6 * scale, (i): [string, number] => [`w${Math.imul(i, 0x9e3779b1) >>> 12}`, i]);
      return async () => (await sc.parallelize(pairs, 8).values().max()) === pairs.length - 1;
    },
  },
};

if (import.meta.main) {
  const [name, scale] = process.argv.slice(2);
  const { master = "local[2]", conf = {}, prepare } = cases[name];
  await using sc = await createContext({ master, conf });
  await sc.range(0, 2, 1, 2).count();
  const run = prepare(sc, Number(scale));
  const started = performance.now();
  if (!(await run())) throw new Error(`${name} gave a wrong answer`);
  const seconds = (performance.now() - started) / 1000;
  console.log(JSON.stringify({ seconds, megabytes: Math.round(process.resourceUsage().maxRSS / 1024) }));
}
