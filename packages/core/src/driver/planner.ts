import { threadSetup } from "@hibana/closure";
import { type Compute, GetLineage, GetPartitionData, type PlanNode, type StagePlan } from "@hibana/task";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Config } from "../config/config.ts";
import { type Dataset, DETACH_DEPTH, refsOf, withModules } from "../lineage/dataset.ts";
import { StagePlanner } from "../services/stage-planner.ts";
import { DRIVER, Transport } from "../services/transport.ts";
import { SharedObjects } from "./shared-objects.ts";

/** Past this many datasets, a table stops at persisted ones, so that an iterative job's plans do not grow. */
const TABLE_SIZE = 32;

const MAX_SPARE_BYTES = 256 << 20;

/** Executors keep their latest plans, which may each hold a model, so they are told when one this large is done with. */
const LARGE_PLAN_BYTES = 1 << 20;

/** The URLs of modules that every thread imports before its first task. */
export class SetupModules extends Context.Reference<SetupModules>()("hibana/SetupModules", {
  defaultValue: (): readonly string[] => [],
}) {}

/** Without what its snapshot keeps alive on the driver. */
function forThreads<Call extends Compute>(call: Call): Call {
  return { ...call, args: call.args && { bytes: call.args.bytes, modules: call.args.modules } };
}

function planNode(dataset: Dataset): PlanNode {
  return {
    rddId: dataset.id,
    compute: forThreads(dataset.compute),
    inputs: dataset.dependencies.map((dependency) =>
      dependency.kind === "narrow"
        ? { kind: "narrow", rddId: dependency.parent.id }
        : { kind: "shuffle", shuffleId: dependency.shuffleId, reads: dependency.reads },
    ),
    level: dataset.level,
    mayDiffer: !dataset.isSteady || dataset.determinism === "indeterminate",
    waits: dataset.waits,
    detached: dataset.depth > 0 && dataset.depth % DETACH_DEPTH === 0,
  };
}

/** Also notes in `known` every dataset that a thread could go on to ask about. */
function tableFrom(root: Dataset, known: Map<number, Dataset>): PlanNode[] {
  const table = new Set([root]);
  for (const dataset of table) {
    known.set(dataset.id, dataset);
    for (const parent of dataset.narrowParents) {
      if (dataset.level && table.size > TABLE_SIZE) known.set(parent.id, parent);
      else table.add(parent);
    }
  }
  return Array.from(table, planNode);
}

function bytesIn({ nodes, sink }: StagePlan): number {
  return [...nodes.map(({ compute }) => compute), sink].reduce((sum, { args }) => sum + (args?.bytes.length ?? 0), 0);
}

export const stagePlannerLayer: Layer.Layer<StagePlanner, never, SharedObjects | Config | Transport> = Layer.scoped(
  StagePlanner,
  Effect.gen(function* () {
    const [objects, transport] = yield* Effect.all([SharedObjects, Transport]);
    const spareBytes = Math.min(MAX_SPARE_BYTES, (yield* Config).get("executor.memory") / 16);
    const setupModules = yield* SetupModules;
    const setupRefs = setupModules.map((module) => ({ module, export: "*" }));
    const isRemote = !/^local(\[|$)/.test((yield* Config).get("master"));
    /** For each plan that is on offer, the datasets that its threads may ask about. */
    const offered = new Map<string, Map<number, Dataset>>();
    let nextPlan = 0;
    yield* transport.serve(DRIVER, GetPartitionData, ({ planKey, rddId, index }) =>
      Effect.sync(() => offered.get(planKey)?.get(rddId)?.partitionData?.(index)),
    );
    yield* transport.serve(DRIVER, GetLineage, ({ planKey, rddId }) =>
      Effect.sync(() => {
        const known = offered.get(planKey);
        return known?.has(rddId) ? tableFrom(known.get(rddId) as Dataset, known) : undefined;
      }),
    );
    return StagePlanner.of({
      publish(root: Dataset, sink) {
        const key = `plan:${nextPlan++}`;
        const known = new Map<number, Dataset>();
        const modules = [...withModules(root.modules, [...refsOf(sink), ...setupRefs]).values()];
        const setup = threadSetup(setupModules, isRemote);
        const plan: StagePlan = { nodes: tableFrom(root, known), sink: forThreads(sink), modules, setup, spareBytes };
        objects.set(key, plan);
        offered.set(key, known);
        function withdraw(): void {
          if (offered.delete(key) && bytesIn(plan) > LARGE_PLAN_BYTES)
            root.driver.inBackground(root.driver.dropObject(key));
          objects.delete(key);
        }
        return { key, withdraw };
      },
    });
  }),
);
