import { acceptSettings } from "@hibana/closure";
import { trustArrays } from "@hibana/records";
import { askDriver, FetchObject, type Host } from "../contract/host.ts";
import type { Waiting } from "../contract/operator.ts";
import { type Compute, GetLineage, type PlanNode, type StagePlan } from "../contract/plan.ts";
import { wait } from "../cursor.ts";
import { type Opened, openFor } from "../shared/opening.ts";
import { currentAttempt } from "./attempt.ts";

function found<Value>(value: Value | undefined, planKey: string): Value {
  if (value === undefined) throw new Error(`The driver no longer has ${planKey}`);
  return value;
}

/** A stage's plan and the user's functions, loaded once for all of a thread's tasks. */
export class Stage {
  readonly key: string;
  readonly plan: StagePlan;
  private readonly host: Host;
  private readonly nodes: Map<number, PlanNode>;
  /** What operators keep for the stage's later tasks, by dataset. */
  readonly kept: Map<number, unknown> = new Map();
  private readonly opened = new Map<Compute, Opened>();

  constructor(host: Host, key: string) {
    this.host = host;
    this.key = key;
    this.plan = found(host.call(FetchObject, { key, keepOnExecutor: "whileRecent" }) as StagePlan | undefined, key);
    this.nodes = new Map(this.plan.nodes.map((node) => [node.rddId, node]));
  }

  node(rddId: number): PlanNode {
    if (!this.nodes.has(rddId)) {
      for (const node of found(askDriver(this.host, GetLineage, { planKey: this.key, rddId }), this.key)) {
        if (!this.nodes.has(node.rddId)) this.nodes.set(node.rddId, node);
      }
    }
    return this.nodes.get(rddId) as PlanNode;
  }

  /** Opened on first use, so that nothing is spent on datasets behind a cached one. */
  *args(rddId: number, compute: Compute): Waiting<unknown> {
    if (compute.code?.imports?.some(({ module }) => !module.startsWith("@hibana/"))) trustArrays(false);
    if (!compute.args) return undefined;
    const opened = this.opened.get(compute) ?? openFor(rddId, compute.args);
    this.opened.set(compute, opened);
    if (opened.mayExtendArrays) trustArrays(false);
    const attempt = currentAttempt();
    if (attempt) attempt.mayChangeObjects ||= opened.mayChangeObjects;
    if (opened.pending.length > 0) yield* wait(Promise.all(opened.pending.splice(0)).finally(acceptSettings));
    opened.enter();
    return opened.value;
  }

  /** Checks the functions that made one dataset. Those behind a persisted ancestor were checked when it was stored. */
  assertCapturesUnchangedFor(root: PlanNode): void {
    const nodes = new Set([root]);
    for (const { compute, inputs } of nodes) {
      this.opened.get(compute)?.assertUnchanged(currentAttempt()?.mayChangeObjects);
      for (const input of inputs) {
        const parent = input.kind === "narrow" ? this.nodes.get(input.rddId) : undefined;
        if (parent && !parent.level) nodes.add(parent);
      }
    }
  }

  assertCapturesUnchanged(): void {
    for (const opened of this.opened.values()) opened.assertUnchanged(currentAttempt()?.mayChangeObjects);
  }
}
