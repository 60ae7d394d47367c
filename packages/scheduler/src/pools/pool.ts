import { type Contender, invariant, type Policy, type SchedulingMode } from "@hibana/core";
import type { SchedulerContext } from "../machine.ts";
import { type PoolDefinition, type PoolLayout, plainPool } from "./layout.ts";
import { compareFifo, defaultPolicy } from "./policy.ts";

export const DEFAULT_POOL = "default";

/** What a pool holds at the bottom: a task set. */
export interface Leaf extends Contender {
  readonly kind: "stage";
}

export class Pool<Member extends Leaf> implements Contender {
  readonly kind = "pool";
  readonly name: string;
  readonly mode: SchedulingMode;
  readonly weight: number;
  readonly minShare: number;
  readonly parent: Pool<Member> | undefined;
  running = 0;
  pending = 0;
  waitingSince = 0;
  readonly members = new Set<Member | Pool<Member>>();
  /** The members that have tasks to launch: the task sets in FIFO order, and the pools. */
  private readonly line: Member[] = [];
  private readonly pools = new Set<Pool<Member>>();

  constructor(definition: PoolDefinition, parent: Pool<Member> | undefined) {
    this.name = definition.name;
    this.mode = definition.mode;
    this.weight = definition.weight;
    this.minShare = definition.minShare;
    this.parent = parent;
  }

  get jobId(): number {
    return this.earliest().jobId;
  }

  get stageId(): number {
    return this.earliest().stageId;
  }

  /** Takes in a change that has been made to a member's counts. */
  update(member: Member | Pool<Member>, runningChange: number, pendingChange: number, now: number): void {
    if (runningChange > 0 || this.pending === 0) this.waitingSince = now;
    this.running += runningChange;
    this.pending += pendingChange;
    invariant(this.running >= member.running && this.pending >= member.pending, "a pool counts its members' tasks");
    if (pendingChange < 0 && member.pending === 0) this.withdraw(member);
    if (pendingChange > 0 && member.pending === pendingChange) this.enter(member);
    this.parent?.update(this, runningChange, pendingChange, now);
  }

  /** The members that have tasks to launch, with only the first `stages` of the task sets. */
  contenders(stages = Infinity): (Member | Pool<Member>)[] {
    const line = this.line.slice(0, stages);
    return this.pools.size === 0 ? line : [...line, ...this.pools];
  }

  private enter(member: Member | Pool<Member>): void {
    if (member.kind === "pool") this.pools.add(member);
    else this.line.splice(this.line.findLastIndex((other) => compareFifo(other, member) < 0) + 1, 0, member);
  }

  private withdraw(member: Member | Pool<Member>): void {
    if (member.kind === "pool") this.pools.delete(member);
    else this.line.splice(this.line.indexOf(member), 1);
  }

  private earliest(): Contender {
    return this.contenders(1).reduce((a, b) => (compareFifo(a, b) <= 0 ? a : b));
  }
}

/** The pools that are in use. A pool exists only while it has members, so names may be made up freely. */
export class PoolTree<Member extends Leaf> {
  readonly root: Pool<Member>;
  private readonly active = new Map<string, Pool<Member>>();
  private readonly layout: PoolLayout;
  private readonly policy: Policy;
  private readonly context: SchedulerContext;

  constructor(layout: PoolLayout, policy: Policy, context: SchedulerContext) {
    this.layout = layout;
    this.policy = policy;
    this.context = context;
    this.root = new Pool({ ...plainPool(""), mode: layout.mode }, undefined);
  }

  /** The pool that a job's stages join. Under FIFO, all share one. */
  poolFor(requested: string | undefined): Pool<Member> {
    if (this.layout.mode === "FIFO") return this.activate(plainPool(DEFAULT_POOL));
    return this.activate(this.definitionOf(requested ?? DEFAULT_POOL));
  }

  remove(member: Member | Pool<Member>, pool: Pool<Member>): void {
    invariant(member.running + member.pending === 0, "nothing leaves its pool while it has tasks");
    pool.members.delete(member);
    if (pool.members.size > 0 || !pool.parent) return;
    this.active.delete(pool.name);
    this.remove(pool, pool.parent);
  }

  /** The task set that the policy puts first. Some set must have tasks to launch. */
  favourite(): Member {
    let member = this.best(this.root);
    while (member.kind === "pool") member = this.best(member);
    return member;
  }

  /** Every task set that has tasks to launch, in the policy's order. */
  *inOrder(pool = this.root): Generator<Member> {
    for (const member of pool.contenders().sort((a, b) => this.policy.compare(a, b, pool.mode, this.context.now))) {
      if (member.kind === "pool") yield* this.inOrder(member);
      else yield member;
    }
  }

  private best(pool: Pool<Member>): Member | Pool<Member> {
    // In plain FIFO order only the first in line can win, however many jobs wait behind it.
    const contenders = pool.contenders(this.policy === defaultPolicy && pool.mode === "FIFO" ? 1 : Infinity);
    return contenders.reduce((best, each) =>
      this.policy.compare(each, best, pool.mode, this.context.now) < 0 ? each : best,
    );
  }

  private definitionOf(name: string): PoolDefinition {
    return this.layout.pools.get(name) ?? plainPool(name);
  }

  private activate(definition: PoolDefinition): Pool<Member> {
    const existing = this.active.get(definition.name);
    if (existing) return existing;
    const parent = definition.parent === undefined ? this.root : this.activate(this.definitionOf(definition.parent));
    const pool = new Pool(definition, parent);
    parent.members.add(pool);
    this.active.set(pool.name, pool);
    this.context.publish({ _tag: "PoolActivated", ...definition });
    return pool;
  }
}
