import { requireExport } from "@hibana/closure";
import { decodeBatch, digestRows, lendFrame, recordColumn, rows } from "@hibana/records";
import type { Callback } from "../callbacks.ts";
import { askDriver, MayCache } from "../contract/host.ts";
import type { BatchOrWait, Cursor, Input, Operator, Sink, Task, Waiting, Wants } from "../contract/operator.ts";
import { type PlanInput, type PlanNode, type ShuffleSlice, sliceAt } from "../contract/plan.ts";
import { consume, wait } from "../cursor.ts";
import { MapPrinter } from "../keyed/map-printer.ts";
import { fusedAfterText } from "../operators/after-text.ts";
import { type FusedStep, fused } from "../operators/fused.ts";
import type { StepCall } from "../plan/operators.ts";
import type { TextStep } from "../plan/text.ts";
import type { StorageLevel } from "../storage-level.ts";
import type { Stage } from "./stage.ts";

/** A longer loop would be too large for the JIT to optimise. */
const MAX_FUSED_STEPS = 16;

const NO_WANTS: Wants = {};

/** Turns a stage's plan into cursors, for one attempt. */
export class Evaluation {
  private readonly task: Task;
  private readonly stage: Stage;
  /** The partitions that this attempt has begun to persist. */
  private readonly filling = new Set<Cursor>();

  constructor(task: Task, stage: Stage) {
    this.task = task;
    this.stage = stage;
  }

  *result(): Waiting<unknown> {
    const { task } = this;
    const { plan, kept } = this.stage;
    const { sink, nodes } = plan;
    const { rddId } = nodes[0];
    const args = yield* this.stage.args(-1, sink);
    const inputs = [this.input({ kind: "narrow", rddId })];
    const run = requireExport(sink.code) as Sink;
    const { partition } = task.launch;
    const result = yield* run({ task, rddId, partition, inputs, options: sink.options, args, wants: NO_WANTS, kept });
    // As in Spark, a partition is persisted whole even if `take` or a function stopped reading it.
    for (const rest of this.filling) yield* consume(rest, () => {});
    return result;
  }

  private input(source: PlanInput): Input {
    if (source.kind === "shuffle") {
      return { waits: false, read: (partition) => this.shuffled(source.shuffleId, sliceAt(source.reads, partition)) };
    }
    const node = this.stage.node(source.rddId);
    return { waits: node.waits, read: (partition, wants = NO_WANTS) => this.read(node, partition, wants) };
  }

  private read(node: PlanNode, partition: number, wants: Wants): Cursor {
    return node.level ? this.persisted(node, partition, node.level) : this.computed(node, partition, wants);
  }

  private *framesOf(shuffleId: number, { reducers, maps }: ShuffleSlice): Generator<Uint8Array> {
    const { shuffle } = this.task.plugins;
    for (let reducer = reducers[0]; reducer < reducers[1]; reducer++) {
      if (maps && shuffle.readMaps) yield* shuffle.readMaps(this.task, shuffleId, reducer, maps);
      else if (!maps || maps[0] === 0) yield* shuffle.read(this.task, shuffleId, reducer);
    }
  }

  private *shuffled(shuffleId: number, slice: ShuffleSlice): Cursor {
    for (const frame of this.framesOf(shuffleId, slice)) {
      this.task.checkCancelled();
      const batch = decodeBatch(frame);
      this.task.metrics.shuffleReadRecords += batch.length;
      yield batch;
    }
  }

  private *persisted(node: PlanNode, partition: number, level: StorageLevel): Cursor {
    const { task } = this;
    const frames = task.plugins.blocks.read(task, node.rddId, partition);
    if (frames) {
      for (const frame of frames) {
        task.checkCancelled();
        const batch = decodeBatch(frame);
        task.metrics.inputRecords += batch.length;
        yield batch;
      }
      return;
    }
    const steps = this.fill(node, partition, level);
    const unclosable = Iterator.from({ next: () => steps.next() });
    this.filling.add(unclosable);
    task.defer(() => steps.return());
    yield* unclosable;
    this.filling.delete(unclosable);
  }

  private *fill(node: PlanNode, partition: number, level: StorageLevel): Generator<BatchOrWait, void> {
    const { task } = this;
    const writer = task.plugins.blocks.writer(task, node.rddId, partition, level);
    const print = node.mayDiffer ? new MapPrinter() : undefined;
    let isComplete = false;
    try {
      for (const step of this.computed(node, partition, NO_WANTS)) {
        if (step instanceof Promise) {
          yield step;
          continue;
        }
        // Readers get their own copy, as they would from the cache.
        const records = recordColumn(step);
        lendFrame(rows(records), (frame) => writer.write(frame));
        print?.add(digestRows(records));
        yield rows(records);
      }
      if (task.inputFailure) throw task.inputFailure.error;
      this.stage.assertCapturesUnchangedFor(node);
      if (
        print &&
        !askDriver(task.host, MayCache, { taskId: task.launch.taskId, rddId: node.rddId, partition, ...print })
      ) {
        task.inputFailure = { error: new Error(`Another task has cached partition ${partition} with other records`) };
        throw task.inputFailure.error;
      }
      isComplete = true;
    } finally {
      if (isComplete) writer.commit();
      else writer.abort();
    }
  }

  private computed(node: PlanNode, partition: number, wants: Wants): Cursor {
    const cursor = this.operate(node, partition, wants);
    return node.detached ? this.onFreshStack(cursor) : cursor;
  }

  private *operate(node: PlanNode, partition: number, wants: Wants): Cursor {
    const { task, stage } = this;
    const { rddId, compute } = node;
    let cursor: Cursor;
    if (compute.code) {
      const args = yield* stage.args(rddId, compute);
      const inputs = node.inputs.map((input) => this.input(input));
      const run = requireExport(compute.code) as Operator;
      cursor = run({ task, rddId, partition, inputs, options: compute.options, args, wants, kept: stage.kept });
    } else {
      cursor = yield* this.fuse(node, partition, wants);
    }
    for (const step of cursor) {
      task.checkCancelled();
      if (step instanceof Promise || step.length > 0) yield step;
    }
  }

  private *fuse(last: PlanNode, partition: number, wants: Wants): Waiting<Cursor> {
    const steps: FusedStep[] = [];
    const textSteps: TextStep[] = [];
    let { limit } = wants;
    for (let node = last; ; ) {
      const step = node.compute as StepCall;
      const callback = (yield* this.stage.args(node.rddId, step)) as Callback | undefined;
      steps.unshift({ kind: step.kind, callback, moves: step.options });
      if (step.onText) textSteps.unshift(step.onText);
      if (!step.traits.keepsCount) limit = undefined;
      const [source] = node.inputs;
      const parent = source.kind === "narrow" ? this.stage.node(source.rddId) : undefined;
      if (!parent || parent.compute.code || parent.level || parent.detached || steps.length === MAX_FUSED_STEPS) {
        // With a limit, no step may run on a record past it.
        if (textSteps.length > 0 && parent?.compute.kind === "scan" && !parent.level && wants.limit === undefined)
          return fusedAfterText(this.input(source), partition, steps, textSteps, wants);
        return fused(this.input(source).read(partition, { limit, skim: wants.skim }), steps, wants);
      }
      node = parent;
    }
  }

  /** Pulls each batch from a promise callback, so that the depth of a lineage never becomes the depth of the stack. */
  private *onFreshStack(cursor: Cursor): Cursor {
    const iterator = cursor[Symbol.iterator]();
    this.task.defer(() => iterator.return?.());
    const pull = async (): Promise<IteratorResult<BatchOrWait>> => {
      for (let pause: unknown; ; ) {
        await pause;
        const next = iterator.next();
        if (!(next.value instanceof Promise)) return next;
        pause = next.value;
      }
    };
    for (let next = yield* wait(pull()); !next.done; next = yield* wait(pull())) yield next.value;
  }
}
