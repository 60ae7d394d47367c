import assert from "node:assert/strict";
import type { BlockId } from "@hibana/core";
import { sortShuffleLayer } from "@hibana/shuffle";
import type { storageLayer } from "@hibana/storage";
import { StorageLevel } from "@hibana/task";
import * as Layer from "effect/Layer";
import * as fc from "fast-check";
import { type Contract, type ContractOptions, damages, executorIds, frameSpecs, inflict, mishaps } from "./faults.ts";
import { StorageRig } from "./rig.ts";
import { digestsOf, type FrameSpec, framesOf, type ScriptStep } from "./script.ts";

type LevelName = keyof typeof StorageLevel;

const BUDGET = 1024 * 1024;
const RDD_IDS = [0, 1, 2];

const blockIds = fc.record({ rddId: fc.constantFrom(...RDD_IDS), partition: fc.nat(2) });
const partitions = fc.oneof(
  fc.array(frameSpecs, { maxLength: 3 }),
  fc.array(frameSpecs, { maxLength: 25, size: "max" }),
);
/** Small enough to be stored at any level. */
const smallPartitions = fc.tuple(fc.integer({ min: 1, max: 8 }), fc.constantFrom(8, 4000, 30_000));

const actions = fc.oneof(
  { weight: 5, arbitrary: fc.record({ kind: fc.constant("put"), on: executorIds, block: blockIds }) },
  { weight: 4, arbitrary: fc.record({ kind: fc.constant("read"), on: executorIds, block: blockIds }) },
  { weight: 1, arbitrary: fc.record({ kind: fc.constant("squeeze"), on: executorIds, block: blockIds }) },
);

/** A rig whose blocks all have one level. */
class StoreTrial {
  readonly rig: StorageRig;
  readonly level: LevelName;

  constructor(rig: StorageRig, level: LevelName) {
    this.rig = rig;
    this.level = level;
  }

  step(block: BlockId, frames: readonly FrameSpec[]): ScriptStep & { do: "cache" } {
    return { do: "cache", ...block, level: this.level, frames };
  }

  isLocated({ rddId, partition }: BlockId): boolean {
    return this.rig.master.locations(rddId, partition).length > 0;
  }

  async putSmall(block: BlockId, [count, bytes]: [number, number]): Promise<string[]> {
    const frames = framesOf(count, bytes, 1);
    await this.rig.succeed([this.step(block, frames)]);
    assert(this.isLocated(block), "a small block was not stored");
    return digestsOf(frames);
  }

  async removeAll(): Promise<void> {
    for (const rddId of RDD_IDS) await this.rig.use(this.rig.master.removeRdd(rddId));
  }

  checkEmpty(): void {
    const { rig } = this;
    const holders = ["0", "1"].filter((id) => rig.master.holdsBlocks(id));
    assert.deepEqual({ files: rig.files(), bytes: rig.bytesInUse(), holders }, { files: [], bytes: 0, holders: [] });
  }
}

async function actConcurrently(
  trial: StoreTrial,
  [contents, rounds]: [FrameSpec[][], Array<Array<{ kind: string; on: string; block: BlockId }>>],
): Promise<void> {
  const { rig } = trial;
  const framesIn = ({ rddId, partition }: BlockId): FrameSpec[] => contents[rddId * 3 + partition];
  const written = new Set<BlockId>();
  for (const round of rounds) {
    const acts = round.map(async ({ kind, on, block }) => {
      if (kind === "squeeze") return void (await rig.succeed([{ do: "acquire", bytes: BUDGET * 0.3 }], { on }));
      if (kind === "put") written.add(block);
      if (kind === "put") return void (await rig.succeed([trial.step(block, framesIn(block))], { on }));
      const { outcome, read } = await rig.run([{ do: "open", source: block }, { do: "pull" }], { on });
      // Another executor may evict a block between two of its chunks.
      if (outcome._tag === "Failed" && outcome.error.name === "BlockLost") return;
      assert.equal(outcome._tag, "Succeeded");
      if (read[0]) assert.deepEqual(read[0], digestsOf(framesIn(block)));
    });
    await Promise.all(acts);
    for (const id of ["0", "1"]) {
      const { cacheBytes, executionBytes } = rig.usage(id);
      assert(cacheBytes <= BUDGET && executionBytes === 0);
    }
  }
  for (const block of written) {
    if (StorageLevel[trial.level].useDisk) assert(trial.isLocated(block), "a block that may use the disk was lost");
    const wanted = trial.isLocated(block) ? digestsOf(framesIn(block)) : null;
    assert.deepEqual([await rig.read(block, "0"), await rig.read(block, "1")], [wanted, wanted]);
  }
}

async function recoverFromDamage(trial: StoreTrial, block: BlockId, wanted: string[], on: string): Promise<void> {
  for (let attempt = 0; attempt <= StorageLevel[trial.level].replicas; attempt++) {
    const { outcome, read } = await trial.rig.run([{ do: "open", source: block }, { do: "pull" }], { on });
    if (outcome._tag === "Succeeded") return assert.deepEqual(read[0], trial.isLocated(block) ? wanted : null);
    assert(outcome._tag === "Failed" && outcome.error.name === "BlockLost", JSON.stringify(outcome));
  }
  assert.fail("The damaged copy was not dropped.");
}

/** What the stores behind a storage level must do, checked on two executors with a budget of 1 MB each. */
export function storeContract(storage: typeof storageLayer, level: LevelName, options: ContractOptions = {}): Contract {
  const { seed = 1, numRuns = 15 } = options;
  const services = Layer.provideMerge(sortShuffleLayer, storage);
  const check =
    <Input>(inputs: fc.Arbitrary<Input>, body: (trial: StoreTrial, input: Input) => Promise<void>) =>
    async (): Promise<void> => {
      await using rig = await StorageRig.start({ services, executors: 2, conf: { "executor.memory": BUDGET } });
      const trial = new StoreTrial(rig, level);
      const property = fc.asyncProperty(inputs, async (input) => {
        await body(trial, input).finally(() => trial.removeAll());
        trial.checkEmpty();
      });
      await fc.assert(property, { seed, numRuns });
    };

  return {
    "gives back exactly what was stored, here or elsewhere, and the master knows what that is": check(
      fc.tuple(
        fc.array(partitions, { minLength: 9, maxLength: 9 }),
        fc.array(fc.array(actions, { minLength: 1, maxLength: 4 }), { maxLength: 10, size: "max" }),
      ),
      actConcurrently,
    ),
    "keeps nothing of a block that was never committed": check(
      fc.tuple(
        blockIds,
        partitions,
        mishaps.filter(({ end }) => end !== "commit"),
      ),
      async (trial, [block, frames, { end, last }]) => {
        await trial.rig.run([{ ...trial.step(block, frames), end }, last]);
        trial.checkEmpty();
        assert.equal(await trial.rig.read(block), null);
      },
    ),
    "keeps a block readable for its reader while it is removed and its room is reused": check(
      fc.tuple(blockIds, smallPartitions),
      async (trial, [block, shape]) => {
        const wanted = await trial.putSmall(block, shape);
        const paused = async (): Promise<void> => {
          await trial.removeAll();
          await trial.rig.succeed([trial.step(block, framesOf(8, 30_000, 2))]);
        };
        const script: ScriptStep[] = [{ do: "open", source: block }, { do: "pause" }, { do: "pull" }];
        assert.deepEqual((await trial.rig.succeed(script, { paused })).read, [wanted]);
      },
    ),
    "lets a reader stop early, be abandoned or die": check(
      fc.tuple(blockIds, smallPartitions, executorIds, fc.constantFrom("close", "pause", "die")),
      async (trial, [block, shape, on, last]) => {
        const wanted = await trial.putSmall(block, shape);
        await trial.rig.run([{ do: "open", source: block }, { do: "pull", rounds: 1 }, { do: last }], { on });
        assert.deepEqual(await trial.rig.read(block, on), wanted);
      },
    ),
    "drops a damaged copy, and never gives wrong frames": check(
      fc.tuple(blockIds, smallPartitions, damages, executorIds),
      async (trial, [block, shape, damage, on]) => {
        const wanted = await trial.putSmall(block, shape);
        inflict(damage, trial.rig.files());
        await recoverFromDamage(trial, block, wanted, on);
      },
    ),
  };
}
