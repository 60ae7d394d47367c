import { beforeAll, expect, test } from "bun:test";
import { isDeepStrictEqual } from "node:util";
import { loadExport } from "@hibana/closure";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as fc from "fast-check";
import { openCommitter } from "../src/driver/committer.ts";
import { listInputs } from "../src/driver/listing.ts";
import { locate, readText, writeText } from "../src/driver/volume.ts";
import { World } from "./world.ts";

// COMMIT_RUNS=20000 COMMIT_SEED=7 makes a longer search.
const { COMMIT_RUNS = 250, COMMIT_SEED = 1 } = process.env;
const OUT = "mem://data/out";
const FAULTS = ["fail", "loseReply", "throttle", "outage", "kill", "pause", "sleep"];

beforeAll(() => loadExport({ module: import.meta.resolve("./world.ts"), export: "given" }));

// A dataset is a sorted list of rows, one to a file, each written as "folder/tag-number".
const folderOf = (row) => row.slice(0, row.indexOf("/") + 1);
const rowsOf = ({ tag, folders }) => folders.map((folder, n) => `${folder}${tag}-${n}`);

/** What a save makes of a dataset, or `undefined` if it must refuse it. */
function applied(rows, save) {
  const { mode, replace, folders, within } = save;
  if (mode === "error" && rows.some((row) => row.startsWith(within))) return undefined;
  const goes = (row) =>
    mode === "overwrite" &&
    row.startsWith(within) &&
    (replace === "all" || (replace === "written" ? folders : replace).includes(folderOf(row)));
  return [...rows.filter((row) => !goes(row)), ...rowsOf(save)].sort();
}

function saving(save, events) {
  const { tag, mode, replace, folders, within, partitionBy, after } = save;
  return (stores) =>
    Effect.gen(function* () {
      yield* Effect.sleep(after);
      const place = yield* locate(stores, `${OUT}/${within}`);
      const picks = Array.isArray(replace) ? (folder) => replace.includes(`${folder}/`) : replace;
      const { staging, commit } = yield* openCommitter({ ...place, mode, partitionBy, replace: picks }, stores);
      events.opened(save);
      const files = folders.map((folder, n) => ({
        path: `${staging.folder}/${n}`,
        folder: folder.slice(within.length),
        name: `part-0000${n}`,
        ending: "",
      }));
      yield* Effect.forEach(rowsOf(save), (row, n) => writeText(place.volume, files[n].path, row));
      yield* commit(new Set(files.map(({ folder }) => folder)), Effect.succeed({ files, table: tag }));
    }).pipe(Effect.scoped);
}

function reading(paths, after = 0) {
  return (stores) =>
    Effect.gen(function* () {
      yield* Effect.sleep(after);
      const { volume } = yield* locate(stores, OUT);
      const inputs = yield* listInputs(
        stores,
        paths.map((path) => OUT + path),
      );
      const rows = yield* Effect.forEach(inputs, ({ file }) => readText(volume, file));
      return { rows: rows.sort(), tables: inputs.map(({ manifest }) => manifest?.table) };
    });
}

/** Every way in which some of the saves could have run one at a time, as the datasets that it goes through. */
function* histories(states, saves) {
  if (saves.every(({ fate }) => fate !== "done")) yield states;
  for (const save of saves) {
    const next = save.fate !== "refused" && applied(states.at(-1), save);
    if (next)
      yield* histories(
        [...states, next],
        saves.filter((other) => other !== save),
      );
  }
}

function fateOf({ outcome }) {
  if (outcome._tag === "Success") return "done";
  if (outcome === "killed") return "unsure";
  if (Cause.isDie(outcome.cause)) throw Cause.squash(outcome.cause);
  return /The folder reads/.test(Cause.squash(outcome.cause).message) ? "unsure" : "refused";
}

async function play({ kind, seed, old, saves: wanted, readers }) {
  const world = new World(kind, seed);
  const before = rowsOf({ tag: "old", folders: old }).sort();
  for (const row of before) world.put(`${OUT}/${folderOf(row)}part-0000${row.at(-1)}`, row);
  if (old.length > 0) world.put(`${OUT}/_SUCCESS`, '{"hibana":1,"table":"old"}');
  const saves = wanted.map((save, index) => ({ ...save, tag: "ABC"[index] }));
  const onNewFolder = [];
  const isNew = () => [...world.files.keys()].every((path) => /_temporary|_COMMITTING/.test(path));
  const events = { opened: (save) => isNew() && save.mode !== "append" && !save.within && onNewFolder.push(save) };
  const writers = saves.map((save) => world.spawn(save.tag, save.host, saving(save, events), save.faults));
  const reads = readers.map(({ paths, after, host, faults }, index) =>
    world.spawn(`R${index}`, host, reading(paths, after), faults),
  );
  try {
    await world.run();
    const hadFaults = [...saves, ...readers].some(({ faults }) => faults.length > 0);
    if (!hadFaults) expect([...world.files.keys()].filter((path) => /_temporary|_COMMITTING/.test(path))).toEqual([]);
    const last = world.spawn("last", seed % 3, reading([""]));
    await world.run();
    const { rows, tables } = last.outcome.value ?? { rows: [], tables: [] };
    if (last.outcome.cause) expect(String(last.outcome.cause)).toContain("does not exist");
    for (const [index, save] of saves.entries()) save.fate = fateOf(writers[index]);
    const seen = reads.flatMap(({ outcome }, index) =>
      outcome.value ? [{ ...readers[index], ...outcome.value }] : [],
    );
    const explains = (states) =>
      isDeepStrictEqual(states.at(-1), rows) &&
      seen.every((read) =>
        states.some((state) =>
          isDeepStrictEqual(
            state.filter((row) => row.startsWith(read.only)),
            read.rows,
          ),
        ),
      );
    if (!histories([before], saves).some(explains)) {
      throw new Error(`No order explains ${JSON.stringify({ fates: saves.map(({ fate }) => fate), seen, rows })}`);
    }
    expect(onNewFolder.filter(({ fate }) => fate === "done").length).toBeLessThan(2);
    if (!hadFaults) expect(saves.some((save) => save.fate === "done" || !applied(before, save))).toBe(true);
    if (!hadFaults) expect(saves.filter((save) => save.mode === "append" && save.fate !== "done")).toEqual([]);
    // Only a process that sleeps through its lease can cost a later save its marker.
    const slept = [...saves, ...readers].some(({ faults }) => faults.some((fault) => fault.kind === "sleep"));
    if (!slept) expect([...tables, ...seen.flatMap((read) => read.tables)]).not.toContain(undefined);

    const rerun = { tag: "Z", mode: "overwrite", replace: "all", folders: [""], within: "", partitionBy: [], after: 0 };
    const [again, final] = [
      world.spawn("Z", 0, saving(rerun, events)),
      world.spawn("final", 1, reading([""], 200_000)),
    ];
    await world.run();
    expect([fateOf(again), final.outcome.value?.rows]).toEqual(["done", ["Z-0"]]);
    return writers[0].steps;
  } catch (error) {
    error.message += `\n${world.trace
      .filter((line) => !/ stat .*[^)]$/.test(line))
      .slice(-150)
      .join("\n")}`;
    throw error;
  }
}

const DAYS = ["day=a/", "day=b/", "day=c/"];
const hosts = fc.nat(2);
const delays = fc.oneof(fc.nat(400), fc.nat(60), fc.constantFrom(3000, 50_000, 70_000));
const faultsOf = (steps) =>
  fc.array(fc.record({ at: fc.noBias(fc.nat(steps)), kind: fc.constantFrom(...FAULTS) }), { maxLength: 2 });

function scenarios(isPartitioned) {
  const folders = (minLength, choices = DAYS) =>
    fc.array(fc.constantFrom(...(isPartitioned ? choices : [""])), { minLength, maxLength: 3 });
  const common = {
    mode: fc.constantFrom("error", "append", "overwrite", "overwrite"),
    host: hosts,
    after: delays,
    faults: faultsOf(70),
  };
  const whole = fc
    .record({ ...common, folders: folders(1), replace: fc.constantFrom("all", "written", "list") })
    .map((save) => ({
      ...save,
      within: "",
      partitionBy: isPartitioned ? ["day"] : [],
      replace: !isPartitioned ? "all" : save.replace === "list" ? [...save.folders, "day=c/"] : save.replace,
    }));
  const nested = fc
    .record({ ...common, folders: folders(1, ["day=a/"]) })
    .map((save) => ({ ...save, within: "day=a/", partitionBy: [], replace: "all" }));
  const views = [
    { paths: [""], only: "" },
    { paths: [isPartitioned ? "/*/part-*" : "/part-*"], only: "" },
  ];
  if (isPartitioned) {
    views.push(
      { paths: ["/day=a"], only: "day=a/" },
      { paths: ["/day=b/*"], only: "day=b/" },
      { paths: DAYS.map((day) => `/${day}`), only: "" },
    );
  }
  const reader = fc.record({ view: fc.constantFrom(...views), host: hosts, after: delays, faults: faultsOf(40) });
  return fc.record({
    kind: fc.constantFrom("disk", "s3", "plain"),
    seed: fc.noBias(fc.nat()),
    old: folders(0),
    saves: fc.array(isPartitioned ? fc.oneof(whole, whole, whole, nested) : whole, { minLength: 2, maxLength: 3 }),
    readers: fc.array(
      reader.map(({ view, ...rest }) => ({ ...view, ...rest })),
      { minLength: 1, maxLength: 3 },
    ),
  });
}

const anyScenario = fc.oneof(scenarios(true), scenarios(false));

test("saves and reads agree with some order, whatever fails, pauses or is killed", async () => {
  await fc.assert(
    fc.asyncProperty(anyScenario, async (scenario) => void (await play(scenario))),
    { seed: Number(COMMIT_SEED), numRuns: Number(COMMIT_RUNS) },
  );
});

test.each(["error", "append", "overwrite"])(
  "that holds for each fault at every step of a save in mode %s",
  async (mode) => {
    const samples = (await fc.sample(anyScenario, { seed: Number(COMMIT_SEED), numRuns: 2000 })).values();
    for (let at = 0, isReached = true; isReached; at++) {
      isReached = false;
      for (const kind of ["fail", "loseReply", "kill", "sleep"]) {
        const { old, saves, readers, ...rest } = samples.next().value;
        const first = { ...saves[0], mode, after: 0, faults: [{ at, kind }] };
        // The others begin near the fault, so that it finds the first save alone at least as far as that.
        const near = (other) => ({ ...other, after: 2 * at + (other.after % 60), faults: [] });
        const others = { saves: [first, ...saves.slice(1).map(near)], readers: readers.map(near) };
        const steps = await play({ ...rest, ...others, old: mode === "error" ? [] : old });
        isReached ||= steps > at || at < 60;
      }
    }
  },
);

test("an overwrite that sleeps through another, at any step, does it no harm", async () => {
  const save = { mode: "overwrite", replace: "all", within: "", partitionBy: [] };
  for (let at = 0, steps = Infinity; at < steps; at++) {
    const sleeper = { ...save, host: 0, after: 0, folders: [""], faults: [{ at, kind: "sleep" }] };
    const later = { ...save, host: 1, after: 50_000, folders: ["", "", "", ""], faults: [] };
    steps = await play({ kind: "s3", seed: at, old: ["", "", ""], saves: [sleeper, later], readers: [] });
  }
});
