import { cached } from "@hibana/runtime";
import { type Comparison, type Compute, NEVER_EQUAL, type SinkCall, sink } from "@hibana/task";
import * as Effect from "effect/Effect";
import type { JobRequest, RunPlan, Target } from "../driver/jobs.ts";
import { attempt, type Work } from "../driver/origin.ts";
import type { ShuffleDependency } from "../graph.ts";
import type { Dataset } from "../lineage/dataset.ts";
import { NEVER } from "./callbacks/conditions.ts";
import { flowOf } from "./flows.ts";
import { movesOf } from "./moves.ts";
import { type Plan, type PlanRequest, plan, type ShuffleVersion } from "./plan.ts";
import { isWhole } from "./use.ts";

export { withoutListing } from "./unlisted.ts";

// This folder is loaded by the first action that reads a table.

const versions = new WeakMap<ShuffleDependency, ShuffleVersion>();

function planWith(target: Target, ending: SinkCall, addVersion: PlanRequest["addVersion"]): Work<Plan> {
  const optimizes = target.dataset.driver.settings.get("optimizer.enabled");
  const once = attempt(target.origin, () =>
    plan({ ...target, sink: ending, optimizes, versionOf: (shuffle) => versions.get(shuffle), addVersion }),
  );
  return Effect.flatMap(once, (made) =>
    made.looks.length > 0 ? Effect.zipRight(Effect.all(made.looks), once) : Effect.succeed(made),
  );
}

/** The plan that `collect` would run, which nothing remembers. */
export function trialPlan(target: Target): Work<Dataset> {
  const made = planWith(target, sink("collect", { maxBytes: 0 }), ({ shuffleId }, use) => ({ shuffleId, use }));
  return Effect.map(made, ({ dataset }) => dataset);
}

const checked = new WeakMap<Dataset, Set<string>>();

/** Opens a source's first file to learn its types, for comparisons whose records come from a cache or a shuffle. */
function checkTypes({ origin }: Target, { unchecked }: Plan, run: RunPlan): Work<void> {
  const check = ([source, all]: [Dataset, readonly Comparison[]]): Work<unknown> => {
    const known = cached(checked, source, () => new Set());
    const keys = all.map(({ path, constant }) => JSON.stringify([path, typeof constant]));
    if (keys.every((key) => known.has(key)) || source.compute.kind !== "scan" || source.compute.args)
      return Effect.void;
    const narrow = attempt(origin, () => source.narrow?.({ fields: {}, filter: NEVER }, all, true));
    const probe = narrow.pipe(
      Effect.flatMap((first) => (first?.look ? Effect.zipRight(first.look, narrow) : Effect.succeed(first))),
      Effect.map((narrowed) => source.standIn({ ...narrowed, level: undefined })),
    );
    const partitions = source.numPartitions > 0 ? [0] : [];
    const ending = sink("collect", { maxBytes: 0, limit: 1 });
    return Effect.flatMap(probe, (dataset) =>
      // Any other failure is for the job to meet, if it reads that file.
      Effect.catchIf(
        run({ origin, dataset, sink: ending, partitions }),
        (error) => !error.message.includes(NEVER_EQUAL),
        () => Effect.void,
      ),
    ).pipe(Effect.tap(() => keys.map((key) => known.add(key))));
  };
  return Effect.forEach(unchecked, check, { discard: true });
}

/** An empty partition gives the same result as any other, if only steps read it and the sink calls no function. */
function runSparing<Result>(job: JobRequest<Result>, run: RunPlan): Work<Result[]> {
  let source = job.dataset;
  while (!source.compute.code && !source.level) source = source.narrowParents[0];
  const isEmpty = !source.level && !source.compute.args && job.sink.traits.effects === "none" && source.isEmptyAt;
  const all = job.partitions ?? Array.from({ length: source.numPartitions }, (_, index) => index);
  const example = isEmpty ? all.find(isEmpty) : undefined;
  if (!isEmpty || example === undefined) return run(job);
  const partitions = all.filter((partition) => partition === example || !isEmpty(partition));
  const places = new Map(partitions.map((partition, index) => [partition, index]));
  return Effect.map(run({ ...job, partitions }), (results) =>
    all.map((partition) => results[places.get(partition) ?? (places.get(example) as number)]),
  );
}

/** Tells `top` and its kin how to find their keys among columns. */
function withKeyMoves<Result>({ sink: ending, dataset, origin }: JobRequest<Result>): SinkCall<Result> {
  if (ending.kind !== "leaders" || !ending.args || !dataset.driver.settings.get("optimizer.enabled")) return ending;
  const moves = movesOf(flowOf({ kind: "map", args: ending.args } as Compute, 1, origin), "map");
  return { ...ending, options: { ...(ending.options as object), moves } } as SinkCall<Result>;
}

/** Plans a job and runs it. `run` runs one as it stands. */
export function runPlanned<Result>(request: JobRequest<Result>, run: RunPlan): Work<Result[]> {
  const { driver } = request.dataset;
  const addVersion: PlanRequest["addVersion"] = (shuffle, use) => {
    const version = { use, shuffleId: isWhole(use) ? shuffle.shuffleId : driver.nextId("shuffle") };
    if (!isWhole(use)) driver.cleaner.watch(version, driver.dropShuffle(version.shuffleId));
    versions.set(shuffle, version);
    return version;
  };
  return Effect.gen(function* () {
    const made = yield* planWith(request, request.sink, addVersion);
    yield* checkTypes(request, made, run);
    const ending = yield* attempt(request.origin, () => withKeyMoves(request));
    return yield* runSparing({ ...request, dataset: made.dataset, sink: ending }, run);
  });
}
