import assert from "node:assert/strict";
import type { BlockManager, Conf, Config, ExecutorEnv, MemoryManager, ShuffleManager, Transport } from "@hibana/core";
import { storageLayer } from "@hibana/storage";
import * as Layer from "effect/Layer";
import * as fc from "fast-check";
import { type Contract, type ContractOptions, damages, executorIds, frameSpecs, inflict, mishaps } from "./faults.ts";
import { StorageRig } from "./rig.ts";
import { digestsOf, type FrameSpec, type ScriptStep } from "./script.ts";

type ShuffleLayer = Layer.Layer<ShuffleManager, never, ExecutorEnv | Transport | Config | MemoryManager | BlockManager>;

interface MapTask {
  readonly on: string;
  readonly frames: ReadonlyArray<FrameSpec & { readonly reducer: number }>;
}

interface Shuffle {
  readonly numReducers: number;
  readonly maps: readonly MapTask[];
}

const shuffles: fc.Arbitrary<Shuffle> = fc
  .oneof(fc.integer({ min: 1, max: 5 }), fc.constant(40))
  .chain((numReducers) => {
    const frame = fc.tuple(frameSpecs, fc.nat(numReducers - 1)).map(([spec, reducer]) => ({ ...spec, reducer }));
    const frames = fc.oneof(fc.array(frame, { maxLength: 3 }), fc.array(frame, { maxLength: 60, size: "max" }));
    const maps = fc.array(fc.record({ on: executorIds, frames }), { minLength: 1, maxLength: 5 });
    return fc.record({ numReducers: fc.constant(numReducers), maps });
  });

function reducersOf({ numReducers }: Shuffle): number[] {
  return Array.from({ length: numReducers }, (_, reducer) => reducer);
}

function expected({ maps }: Shuffle, reducer: number): string[] {
  return digestsOf(maps.flatMap(({ frames }) => frames.filter((frame) => frame.reducer === reducer)));
}

/** One generated shuffle on a rig. */
class ShuffleTrial {
  private static nextId = 0;
  readonly shuffleId = ShuffleTrial.nextId++;
  readonly rig: StorageRig;
  readonly shuffle: Shuffle;

  constructor(rig: StorageRig, shuffle: Shuffle) {
    this.rig = rig;
    this.shuffle = shuffle;
  }

  mapStep(partition: number): ScriptStep & { do: "map" } {
    const { numReducers, maps } = this.shuffle;
    return { do: "map", shuffleId: this.shuffleId, numReducers, frames: maps[partition].frames };
  }

  openSteps(): ScriptStep[] {
    return reducersOf(this.shuffle).map((reducer) => ({ do: "open", source: { shuffleId: this.shuffleId, reducer } }));
  }

  async runMap(partition: number): Promise<void> {
    await this.rig.succeed([this.mapStep(partition)], { on: this.shuffle.maps[partition].on, partition });
  }

  /** Later maps start first, so that the order of writing is not the order of reading. */
  async runMaps(): Promise<void> {
    await Promise.all([...this.shuffle.maps.keys()].reverse().map((partition) => this.runMap(partition)));
  }

  checkRead(read: ReadonlyArray<string[] | null>, rounds?: number): void {
    const wanted = reducersOf(this.shuffle).map((reducer) => expected(this.shuffle, reducer).slice(0, rounds));
    assert.deepEqual(read, wanted);
  }

  /** Reads every reducer at once, in one task. */
  async checkOn(on: string): Promise<void> {
    this.checkRead((await this.rig.succeed([...this.openSteps(), { do: "pull" }], { on })).read);
  }
}

async function roundTrip(trial: ShuffleTrial, distortion: number): Promise<void> {
  await trial.runMaps();
  for (const [mapIndex, { sizes }] of (trial.rig.mapOutputs.get(trial.shuffleId) ?? []).entries()) {
    const written = new Set(trial.shuffle.maps[mapIndex].frames.map((frame) => frame.reducer));
    const isEmpty = reducersOf(trial.shuffle).map((reducer) => !written.has(reducer));
    assert.deepEqual(
      [...sizes].map((size) => size === 0),
      isEmpty,
    );
    // The driver knows sizes only roughly.
    sizes.set(sizes.map((size) => Math.ceil(size * distortion)));
  }
  await Promise.all([trial.checkOn("0"), trial.checkOn("1")]);
}

async function recoverFromDamage(trial: ShuffleTrial, on: string): Promise<void> {
  for (let reruns = 0; reruns <= trial.shuffle.maps.length; reruns++) {
    const { outcome, read } = await trial.rig.run([...trial.openSteps(), { do: "pull" }], { on });
    if (outcome._tag === "Succeeded") return trial.checkRead(read);
    assert(outcome._tag === "FetchFailed" && outcome.origin.map, JSON.stringify(outcome));
    assert.equal(outcome.origin.unreachable, false);
    await trial.runMap(outcome.origin.map.mapIndex);
  }
  assert.fail("Running the blamed map tasks again did not help.");
}

/** What every shuffle manager must do, checked on two executors with a budget of 1 MB each. */
export function shuffleContract(
  layer: ShuffleLayer,
  options: ContractOptions & { readonly conf?: Conf } = {},
): Contract {
  const { seed = 1, numRuns = 25 } = options;
  const conf: Conf = { "reducer.maxSizeInFlight": "400k", ...options.conf };
  const services = Layer.provideMerge(layer, storageLayer);
  const check =
    <Extra>(extras: fc.Arbitrary<Extra>, body: (trial: ShuffleTrial, extra: Extra) => Promise<void>) =>
    async (): Promise<void> => {
      await using rig = await StorageRig.start({ services, executors: 2, conf });
      const property = fc.asyncProperty(shuffles, extras, async (shuffle, extra) => {
        const trial = new ShuffleTrial(rig, shuffle);
        await body(trial, extra).finally(() => rig.removeShuffle(trial.shuffleId));
        assert.deepEqual({ files: rig.files(), bytes: rig.bytesInUse() }, { files: [], bytes: 0 });
      });
      await fc.assert(property, { seed, numRuns });
    };

  return {
    "gives each reducer its frames in order of map index, however wrong the size estimates": check(
      fc.constantFrom(1, 0.001, 0.5, 100),
      roundTrip,
    ),
    "never reads a failed attempt, and keeps one whole output of two concurrent attempts": check(
      fc.tuple(mishaps, fc.nat()),
      async (trial, [{ end, last }, pick]) => {
        const partition = pick % trial.shuffle.maps.length;
        const step = trial.mapStep(partition);
        const wrong = { ...step, end, frames: step.frames.map((frame) => ({ ...frame, seed: frame.seed + 2 })) };
        const fail = (): Promise<unknown> =>
          trial.rig.run([wrong, last], { on: trial.shuffle.maps[partition].on, partition });
        await fail();
        await Promise.all([trial.runMaps(), trial.runMap(partition), fail()]);
        await trial.checkOn("0");
      },
    ),
    "lets a reader stop early, be abandoned or die": check(
      fc.tuple(fc.nat(4), fc.constantFrom<ScriptStep>({ do: "close" }, { do: "pause" }, { do: "die" })),
      async (trial, [rounds, last]) => {
        await trial.runMaps();
        const { read } = await trial.rig.run([...trial.openSteps(), { do: "pull", rounds }, last]);
        if (last.do !== "die") trial.checkRead(read, rounds);
        await trial.checkOn("0");
      },
    ),
    "keeps its output intact while execution takes the memory": check(fc.nat(3), async (trial, rounds) => {
      await trial.runMaps();
      const squeeze: ScriptStep[] = Array.from({ length: 16 }, () => ({ do: "acquire", bytes: 64 * 1024 }));
      const reading = trial.rig.succeed([...trial.openSteps(), { do: "pull", rounds }, ...squeeze, { do: "pull" }]);
      await Promise.all([trial.rig.succeed(squeeze), trial.checkOn("1")]);
      trial.checkRead((await reading).read);
      await trial.checkOn("0");
    }),
    "blames the right map task for a damaged file, and never gives wrong frames": check(
      fc.tuple(damages, executorIds),
      async (trial, [damage, on]) => {
        await trial.runMaps();
        inflict(damage, trial.rig.files());
        await recoverFromDamage(trial, on);
      },
    ),
    "fails the fetch, rather than give no frames, for a block with no location or no bytes": check(
      fc.tuple(executorIds, fc.nat()),
      async (trial, [on, pick]) => {
        const { rig, shuffleId, shuffle } = trial;
        const reducer = pick % shuffle.numReducers;
        const read: ScriptStep[] = [{ do: "open", source: { shuffleId, reducer } }, { do: "pull" }];
        const unlocated = (await rig.run(read, { on })).outcome;
        assert(unlocated._tag === "FetchFailed" && !unlocated.origin.map);
        await trial.runMaps();
        const frames = shuffle.maps[0].frames.filter((frame) => frame.reducer !== reducer);
        await rig.succeed([{ ...trial.mapStep(0), frames }], { on: shuffle.maps[0].on });
        rig.mapOutputs.get(shuffleId)?.[0].sizes.set([100], reducer);
        const hollow = (await rig.run(read, { on })).outcome;
        assert(hollow._tag === "FetchFailed" && hollow.origin.map?.mapIndex === 0, JSON.stringify(hollow));
      },
    ),
  };
}
