import { settingOf } from "@hibana/core";
import { bytes, count, duration } from "../../format.ts";
import { type DatasetSummary, type ExecutorSummary, elapsed, type Run } from "../../model/run.ts";
import { type Content, html } from "../html.ts";
import { badge, clip, errorCard, heading, meter, moment, section } from "../parts.ts";
import { amount, column, figure, optional, table, time } from "../table.ts";
import type { ItemPage, ListPage } from "./page.ts";
import { executorLink, origin, stageTable, trafficColumns, trafficFacts } from "./shared.ts";

type Copy = DatasetSummary["copies"][number];

const TIERS = [
  ["Memory", "memory"],
  ["Disk", "disk"],
  ["Off heap", "offHeap"],
] as const;

function sum<Item>(items: Iterable<Item>, value: (item: Item) => number): number {
  return [...items].reduce((total, item) => total + value(item), 0);
}

export const storagePage: ListPage = (visit) => {
  const { run } = visit;
  const datasets = [...run.datasets.values()].sort((a, b) => a.id - b.id);
  const copies = datasets.flatMap((dataset) => dataset.copies.map((copy) => ({ dataset, ...copy })));
  // As in `toDebugString`, the id tells apart datasets that one line has made.
  const title = ({ id, name, callSite }: DatasetSummary): Content => origin(run, `${name} [${id}]`, callSite);
  const byDataset = table<DatasetSummary>(
    datasets,
    [
      column("Dataset", title),
      column("Level", ({ level }) => html`<code>${level}</code>`),
      column("Partitions cached", ({ cachedPartitions: some, numPartitions: all }) =>
        meter(some, all, `${count(some)}/${count(all)}`),
      ),
      ...TIERS.map(([label, tier]) => amount<DatasetSummary>(label, (row) => sum(row.copies, (copy) => copy[tier]))),
    ],
    "Nothing is cached. A dataset appears here once an action has computed it after cache() or persist().",
  );
  const columns = [
    column<Copy & { dataset: DatasetSummary }>("Dataset", ({ dataset }) => title(dataset)),
    column<Copy>("Executor", ({ executorId }) => executorLink(visit, executorId)),
    figure<Copy>("Partitions", ({ blocks }) => count(blocks)),
    ...TIERS.map(([label, tier]) => amount<Copy>(label, (copy) => copy[tier])),
  ];
  return {
    title: "Storage",
    data: { datasets },
    body: () => [
      heading("Storage", "Datasets that executors hold."),
      section("datasets", "", byDataset),
      section("copies", "By executor", copies.length > 0 && table(copies, columns, "")),
    ],
  };
};

export function stateOf({ endTime, excludedUntil }: ExecutorSummary, { app }: Run): string {
  if (endTime !== undefined) return "removed";
  if (app.status !== "running") return "ended";
  return (excludedUntil ?? 0) > app.updateTime ? "excluded" : "alive";
}

function cachedOn({ datasets }: Run, executorId: string): number {
  const copies = datasets.values().flatMap(({ copies }) => copies.filter((copy) => copy.executorId === executorId));
  return sum(copies, ({ memory }) => memory);
}

export const executorsPage: ListPage = (visit) => {
  const { run } = visit;
  const executors = [...run.executors.values()].sort((a, b) => a.startTime - b.startTime);
  const present = executors.filter(({ endTime }) => endTime === undefined);
  const rows = table<ExecutorSummary>(
    executors,
    [
      column("Executor", ({ id }) => executorLink(visit, id)),
      column("State", (executor) => badge(stateOf(executor, run))),
      column("Host", ({ host, rack }) => clip(rack ? `${host} (${rack})` : host)),
      run.app.status === "running"
        ? column("Busy cores", ({ tasks, cores }) => meter(tasks.running, cores, `${tasks.running}/${cores}`))
        : figure("Cores", ({ mostCores }) => mostCores),
      figure("Memory", ({ memoryBytes }) => bytes(memoryBytes)),
      amount("Cached", ({ id }) => cachedOn(run, id)),
      figure("Tasks", ({ tasks }) => count(tasks.succeeded)),
      amount("Failed", ({ tasks }) => tasks.failed, count),
      time("Task time", ({ totals }) => totals.runMs),
      ...trafficColumns<ExecutorSummary>(),
      optional("Why removed", ({ reason }) => clip(reason)),
    ],
    "No executor has joined.",
  );
  return {
    title: "Executors",
    data: { executors, target: run.app.targetExecutors },
    body: () => [
      heading("Executors", "Open one to read what its tasks printed.", {
        Executors: count(present.length),
        Wanted: run.app.targetExecutors?.toString(),
        Cores: count(sum(present, ({ cores }) => cores)),
        Memory: bytes(sum(present, ({ memoryBytes }) => memoryBytes)),
      }),
      section("executors", "", rows),
    ],
  };
};

export const executorPage: ItemPage = ({ run }, id) => {
  const executor = run.executors.get(id);
  if (!executor) return undefined;
  const log = run.logs.get(id) ?? "";
  const { host, cores, tasks, totals, reason } = executor;
  return {
    title: `Executor ${id}`,
    data: { executor, log },
    body: () => [
      heading(
        html`Executor ${id} ${badge(stateOf(executor, run))}`,
        html`${host} · joined ${moment(executor.startTime)}`,
        {
          Uptime: duration(elapsed(executor, run.app)),
          Cores: count(cores),
          Tasks: count(tasks.succeeded),
          Failed: tasks.failed > 0 && html`<span class="bad">${count(tasks.failed)}</span>`,
          ...trafficFacts(totals),
        },
      ),
      section("reason", "Why it was removed", errorCard(reason)),
      section(
        "log",
        "Log",
        log ? html`<pre class="card">${log}</pre>` : html`<p class="card empty">Its tasks have printed nothing.</p>`,
      ),
    ],
  };
};

export const poolsPage: ListPage = (visit) => {
  const stages = [...visit.run.stages.values()];
  const lineageOf = (name: string): Set<string | undefined> => {
    const names = new Set<string | undefined>([name]);
    for (const each of names) names.add(each && visit.run.pools.get(each)?.parent);
    return names;
  };
  const lineages = stages.map(({ pool }) => lineageOf(pool));
  const pools = Array.from(visit.run.pools.values(), (pool) => {
    const own = stages.filter((_, index) => lineages[index].has(pool.name));
    const [runningTasks, taskMs] = [sum(own, ({ tasks }) => tasks.running), sum(own, ({ totals }) => totals.runMs)];
    return { ...pool, stages: own.length, runningTasks, taskMs };
  });
  type Row = (typeof pools)[number];
  const rows = table<Row>(
    pools,
    [
      column("Pool", ({ name }) => html`<b>${clip(name)}</b>`),
      optional("Inside", ({ parent }) => clip(parent)),
      column("Mode", ({ mode }) => mode),
      figure("Weight", ({ weight }) => weight),
      figure("Minimum share", ({ minShare }) => minShare),
      figure("Running tasks", ({ runningTasks }) => count(runningTasks)),
      figure("Stages", ({ stages }) => count(stages)),
      time("Task time", ({ taskMs }) => taskMs),
    ],
    "No pool has had work.",
  );
  const busy = Map.groupBy(
    stages.filter(({ status }) => status === "running"),
    ({ pool }) => pool,
  );
  const running = Array.from(busy, ([name, own]) => html`<h2>Running in ${name}</h2>${stageTable(visit, own, "")}`);
  return {
    title: "Pools",
    data: { pools },
    body: () => [
      heading(
        "Pools",
        html`Jobs share cores by pool when <code>scheduler.mode</code> is FAIR. Choose one with <code>sc.withPool</code>. A pool's figures include those of the pools inside it.`,
      ),
      section("pools", "", rows),
      section("running", "", running),
    ],
  };
};

export const configPage: ListPage = ({ run }) => {
  const meanings = run.defaults.get("meanings") ?? {};
  const describe = (key: string, value: string) => ({ key, value, doc: meanings[key] ?? settingOf(key)?.doc ?? "" });
  const written = Array.from(run.settings, ([key, value]) => describe(key, value));
  const defaults = Object.entries(run.defaults.get("") ?? {}).flatMap(([key, value]) =>
    run.settings.has(key) ? [] : describe(key, value),
  );
  const list = (rows: typeof written) =>
    table(
      rows.toSorted((a, b) => a.key.localeCompare(b.key)),
      [
        column("Setting", ({ key }) => html`<code>${key}</code>`),
        column("Value", ({ value }) => html`<code class="wrap">${value}</code>`),
        column("Meaning", ({ doc }) => html`<span class="quiet wrap">${doc}</span>`),
      ],
      "Every setting has its default.",
    );
  return {
    title: "Config",
    data: { written, defaults },
    body: () => [
      heading("Config", "The settings in force. Secrets are never shown or recorded."),
      section("written", "Set for this application", list(written)),
      section("defaults", "Defaults", list(defaults)),
    ],
  };
};
