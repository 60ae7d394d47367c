import type { RddInfo, RddNode, StageInfo } from "@hibana/core";
import type { SchedulerContext } from "../machine.ts";
import type { Shuffle } from "../outputs/map-outputs.ts";
import { lineageOf } from "./lineage.ts";
import { type ActiveJob, MapStage, ResultStage, type Stage } from "./stage.ts";

function describeRdd(rdd: RddNode, cached: boolean): RddInfo {
  const { id, operation, callSite, name, numPartitions, level, notes } = rdd;
  const parentIds = rdd.dependencies.map(({ parent }) => parent.id);
  return { id, operation, callSite, name, numPartitions, level, cached, parentIds, ...(notes && { notes }) };
}

/** The unfinished stages, which of them wait for which, and the jobs that need each. */
export class StageGraph {
  readonly stages = new Set<Stage>();
  private readonly byShuffle = new Map<number, MapStage>();
  private nextStageId = 0;
  private readonly context: SchedulerContext;

  constructor(context: SchedulerContext) {
    this.context = context;
  }

  addJob(job: ActiveJob): ResultStage {
    const stage = new ResultStage(job);
    this.stages.add(stage);
    this.share(stage, job);
    return stage;
  }

  /** Makes a stage wait for the missing shuffles behind it, and returns the stages that can start now. */
  plan(root: Stage): Stage[] {
    const planned: Stage[] = [root];
    const unnumbered = new Set<Shuffle>();
    for (const stage of planned) {
      stage.lineage = lineageOf(stage.rdd, stage.missedShuffles, this.context.surroundings);
      for (const dependency of stage.lineage.shuffles.values()) {
        const shuffle = this.context.outputs.of(dependency);
        if (shuffle.stageId < 0) unnumbered.add(shuffle);
        if (shuffle.missing === 0) continue;
        let parent = this.byShuffle.get(shuffle.id);
        if (!parent) {
          parent = new MapStage(dependency, shuffle);
          this.byShuffle.set(shuffle.id, parent);
          this.stages.add(parent);
          planned.push(parent);
        }
        stage.parents.add(parent);
        parent.children.add(stage);
        for (const job of stage.jobs) this.share(parent, job);
      }
    }
    for (const shuffle of [...unnumbered].sort((a, b) => a.id - b.id)) shuffle.stageId = this.nextStageId++;
    if (root.kind === "result" && root.id < 0) root.id = this.nextStageId++;
    return planned.filter((stage) => stage.parents.size === 0).sort((a, b) => a.id - b.id);
  }

  hasInputs(stage: Stage): boolean {
    for (const dependency of stage.lineage.shuffles.values())
      if (this.context.outputs.of(dependency).missing > 0) return false;
    return true;
  }

  /** Its children stop waiting for it. */
  remove(stage: Stage): void {
    this.stages.delete(stage);
    for (const job of stage.jobs) job.stages.delete(stage);
    for (const parent of stage.parents) parent.children.delete(stage);
    if (stage.kind === "result") return;
    this.byShuffle.delete(stage.shuffle.id);
    for (const child of stage.children) child.parents.delete(stage);
  }

  describe(stage: Stage): StageInfo {
    const { rdds, cached, shuffles } = stage.lineage;
    return {
      stageId: stage.id,
      shuffleId: stage.kind === "map" ? stage.shuffle.id : undefined,
      operation: stage.operation,
      callSite: stage.callSite,
      numPartitions: stage.kind === "map" ? stage.rdd.numPartitions : stage.job.request.partitions.length,
      parentIds: Array.from(shuffles.values(), (dependency) => this.context.outputs.of(dependency).stageId),
      rdds: Array.from(rdds, (rdd) => describeRdd(rdd, cached.has(rdd))),
      skipped: false,
    };
  }

  /** The stages that a job must run, and the finished ones that those read. */
  describeJob(job: ActiveJob): StageInfo[] {
    const infos = new Map(Array.from(job.stages, (stage) => [stage.id, this.describe(stage)]));
    for (const dependency of job.stages.values().flatMap((stage) => stage.lineage.shuffles.values())) {
      const { stageId } = this.context.outputs.of(dependency);
      if (infos.has(stageId)) continue;
      const { shuffleId, operation, callSite, parent } = dependency;
      const { numPartitions } = parent;
      const rdds = [describeRdd(parent, false)];
      infos.set(stageId, {
        stageId,
        shuffleId,
        operation,
        callSite,
        numPartitions,
        parentIds: [],
        rdds,
        skipped: true,
      });
    }
    return [...infos.values()].sort((a, b) => a.stageId - b.stageId);
  }

  /** The job needs this stage, and so all that the stage waits for. */
  private share(root: Stage, job: ActiveJob): void {
    const stack = [root];
    for (let stage = stack.pop(); stage; stage = stack.pop()) {
      if (stage.jobs.has(job)) continue;
      stage.jobs.add(job);
      job.stages.add(stage);
      for (const parent of stage.parents) stack.push(parent);
    }
  }
}
