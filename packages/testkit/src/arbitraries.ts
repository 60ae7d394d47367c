import type { Conf, PoolSpecs } from "@hibana/core";
import * as fc from "fast-check";
import type { DatasetSpec, ExecutorSpec, Fault, JobSpec, Scenario } from "./simulator/scenario.ts";

const between = (min: number, max: number): fc.Arbitrary<number> => fc.integer({ min, max });
const oneIn = (count: number): fc.Arbitrary<boolean> => between(1, count).map((drawn) => drawn === count);
const sometimes = <Value>(value: fc.Arbitrary<Value>): fc.Arbitrary<Value | undefined> =>
  fc.option(value, { nil: undefined, freq: 2 });

function kind<const Kind extends string, Fields extends object>(
  name: Kind,
  fields: { [Key in keyof Fields]: fc.Arbitrary<Fields[Key]> },
): fc.Arbitrary<{ kind: Kind } & Fields> {
  return fc.record({ kind: fc.constant(name), ...fields }, { noNullPrototype: true }) as never;
}

/** Graphs of up to `maxDatasets`, with diamonds, caches, preferred hosts, indeterminate and adapted shuffles, and very short tasks. */
export function dags(maxDatasets = 6): fc.Arbitrary<DatasetSpec[]> {
  const common = { cached: oneIn(4), taskMs: fc.constantFrom(20, 1, 60) };
  const parent = fc.constantFrom(0, 0, 0, 1, 2);
  const partitions = fc.oneof({ weight: 4, arbitrary: between(1, 5) }, { weight: 1, arbitrary: between(6, 24) });
  const indeterminate = fc.constantFrom(
    false,
    false,
    false,
    false,
    false,
    true,
    "undeclared" as const,
    "reordered" as const,
  );
  const hosts = fc.oneof(fc.constant([]), fc.array(between(0, 4), { maxLength: 3 }));
  const source = kind("source", {
    partitions: fc.oneof({ weight: 20, arbitrary: partitions }, fc.constant(0)),
    hosts,
    ...common,
  });
  const dataset: fc.Arbitrary<DatasetSpec> = fc.oneof(
    kind("map", { parent, ...common }),
    { weight: 5, arbitrary: kind("shuffle", { parent, partitions, indeterminate, ...common }) },
    kind("union", { parent, other: between(0, 2), ...common }),
    kind("join", { parent, other: between(0, 2), partitions, ...common }),
    kind("diamond", { parent, partitions, ...common }),
    kind("split", { parent, other: between(0, 2), partitions: between(1, 4), pieces: between(2, 3), ...common }),
    kind("broadcast", { parent, other: between(0, 2), partitions: between(1, 4), indeterminate, ...common }),
    kind("merged", { parent, mergers: between(1, 3), width: between(2, 3), indeterminate, ...common }),
    source,
  );
  return fc.tuple(source, fc.array(dataset, { maxLength: maxDatasets - 1 })).map(([head, rest]) => [head, ...rest]);
}

export function clusters(maxExecutors = 4): fc.Arbitrary<ExecutorSpec[]> {
  return fc.array(fc.record({ host: between(0, 3), cores: between(1, 3) }), { minLength: 1, maxLength: maxExecutors });
}

/** Pools `a` to `d`, with `c` and `d` inside `b`. */
export function pools(): fc.Arbitrary<PoolSpecs> {
  const pool = fc.record({
    schedulingMode: fc.constantFrom("FIFO", "FAIR"),
    weight: between(1, 4),
    minShare: between(0, 3),
  });
  return fc.tuple(pool, pool, pool, pool).map(([a, b, c, d]) => ({ a, b: { ...b, pools: { c, d } } }));
}

/** Jobs that start within `spanMs`, in the pools of `pools()`, in one that is not defined, or in none. */
export function jobs(maxJobs = 4, spanMs = 400): fc.Arbitrary<JobSpec[]> {
  const job = fc.record({
    at: fc.oneof(fc.constant(0), between(0, spanMs)),
    dataset: fc.constantFrom(0, 0, 0, 1, 2),
    pool: fc.constantFrom(undefined, "a", "b", "c", "d", "undefined-pool"),
    firstPartitions: fc.oneof({ weight: 6, arbitrary: fc.constant(undefined) }, between(0, 3)),
    saves: fc.boolean(),
  });
  return fc.array(job, { minLength: 1, maxLength: maxJobs });
}

/** Faults of every kind that begin within `spanMs`. */
export function faultSchedules(maxFaults = 8, spanMs = 500): fc.Arbitrary<Fault[]> {
  // Unbiased, or most faults would come before there is anything to lose.
  const at = fc.noBias(fc.oneof(between(0, Math.ceil(spanMs / 4)), between(0, spanMs)));
  const target = { at, executor: between(0, 3) };
  const forMs = between(1, 300);
  const fault: fc.Arbitrary<Fault> = fc.oneof(
    {
      weight: 3,
      arbitrary: kind("crash", {
        ...target,
        noticedAfterMs: between(0, 200),
        blamed: fc.boolean(),
        filesSurvive: oneIn(4),
      }),
    },
    { weight: 2, arbitrary: kind("loseMapOutputs", { ...target, count: between(1, 6) }) },
    { weight: 2, arbitrary: kind("failTasks", { ...target, count: between(1, 5) }) },
    { weight: 2, arbitrary: kind("straggle", { ...target, forMs, factor: fc.constantFrom(5, 20, 400) }) },
    { weight: 2, arbitrary: kind("refuseFetches", { ...target, forMs }) },
    kind("loseCachedBlocks", { ...target, count: between(1, 6) }),
    kind("dropMessages", { ...target, forMs }),
    kind("resize", { ...target, forMs, cores: between(0, 4) }),
    kind("delayMessages", { at, forMs, upToMs: between(1, 200) }),
    kind("duplicateMessages", { at, forMs }),
    kind("cancelJob", { at, job: between(0, 3) }),
  );
  return fc.array(fault, { maxLength: maxFaults, size: "max" });
}

const speculating = (quantile: number): Conf => ({
  speculation: true,
  "speculation.quantile": quantile,
  "speculation.interval": 20,
  "speculation.minTaskRuntime": 10,
  "speculation.multiplier": 1.5,
});

/** Mixtures of the scheduler's features, with timeouts to suit simulated jobs of a second or so. */
export function confs(): fc.Arbitrary<Conf> {
  const rarely = (conf: fc.Arbitrary<Conf>): fc.Arbitrary<Conf> =>
    fc.oneof({ weight: 3, arbitrary: fc.constant({}) }, conf);
  const parts: fc.Arbitrary<Conf | undefined>[] = [
    sometimes(pools().map((specs) => ({ "scheduler.pools": specs }))),
    sometimes(fc.constantFrom(0.5, 0.1, 0.9).map(speculating)),
    rarely(fc.record({ "task.maxFailures": between(1, 3), "stage.maxConsecutiveAttempts": between(1, 3) })),
    rarely(fc.record({ "locality.wait": fc.constantFrom(0, 30), "stage.resubmitDelay": fc.constantFrom(0, 10) })),
    rarely(fc.constant({ "scheduler.launchAhead": false })),
    rarely(
      fc.constant({
        "excludeOnFailure.enabled": true,
        "excludeOnFailure.timeout": "1s",
        "scheduler.excludeOnFailure.unschedulableTaskSetTimeout": "1s",
      }),
    ),
    rarely(
      fc.tuple(between(0, 1), between(1, 4)).map(([min, max]) => ({
        "dynamicAllocation.enabled": true,
        "dynamicAllocation.minExecutors": min,
        "dynamicAllocation.maxExecutors": max,
        "dynamicAllocation.schedulerBacklogTimeout": 50,
        "dynamicAllocation.executorIdleTimeout": 200,
        "dynamicAllocation.cachedExecutorIdleTimeout": 400,
      })),
    ),
  ];
  return fc.tuple(...parts).map((chosen) => Object.assign({}, ...chosen));
}

/** Whole scenarios. Any part can be replaced. */
export function scenarios(
  parts: { readonly [Key in keyof Scenario]?: fc.Arbitrary<Scenario[Key]> } = {},
): fc.Arbitrary<Scenario> {
  const standard = {
    faults: faultSchedules(),
    jobs: jobs(),
    datasets: dags(),
    executors: clusters(),
    conf: confs(),
    seed: fc.nat(),
  };
  return fc.record({ ...standard, ...parts }, { noNullPrototype: true });
}

/** Saves whose attempts race to commit, which other scenarios seldom reach: fetches fail while reports lag. */
export function commitRaces(): fc.Arbitrary<Scenario> {
  const lag = kind("delayMessages", { at: between(20, 80), forMs: between(1, 80), upToMs: between(200, 800) });
  const loss = kind("loseMapOutputs", { at: between(20, 80), executor: between(0, 3), count: between(1, 2) });
  return scenarios({
    datasets: fc.constant([
      { kind: "source", partitions: 3 },
      { kind: "shuffle", parent: 0, partitions: 16 },
    ]),
    jobs: fc.constant([{ at: 0, dataset: 0, saves: true }]),
    faults: fc.noBias(fc.tuple(lag, loss)),
  });
}
