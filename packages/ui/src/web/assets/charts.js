import uPlot from "./uplot.js";

const FONT = "12px system-ui, sans-serif";
const AXIS_HEIGHT = 30;
const tip = document.getElementById("tip");

/** Each chart on the page, by the element that holds it. */
const plots = new Map();

function colour(name) {
  return getComputedStyle(document.body).getPropertyValue(`--${name}`);
}

function axis(options) {
  const grid = { stroke: colour("line"), width: 1 };
  return { font: FONT, stroke: colour("quiet"), grid, ticks: { show: false }, ...options };
}

function counted(tasks) {
  return `${tasks.toLocaleString()} ${tasks === 1 ? "task" : "tasks"}`;
}

function shownTime(ms) {
  if (ms >= 120_000) return `${Number((ms / 60_000).toFixed(3))} min`;
  return ms >= 1000 ? `${Number((ms / 1000).toFixed(4))} s` : `${Number(ms.toFixed(2))} ms`;
}

/** Shows a tip with what `describe` says of the values under the pointer. */
function followPointer(plot, describe) {
  plot.over.addEventListener("mousemove", (event) => {
    tip.textContent = describe(plot.posToVal(event.offsetX, "x"), plot.posToVal(event.offsetY, "y")) ?? "";
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24)}px`;
    tip.style.top = `${event.clientY + 16}px`;
  });
  plot.over.addEventListener("mouseleave", () => tip.toggleAttribute("hidden", true));
}

function go(changes, hash) {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) url.searchParams.set(name, value);
  url.hash = hash;
  location.assign(url);
}

/** The scale is logarithmic, so that one straggler still shows beside thousands of ordinary tasks. */
function histogram(holder, { histogram: counts, edges }) {
  const bins = counts.length;
  const options = {
    width: holder.clientWidth,
    height: 150,
    padding: [8, 28, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: { x: { time: false, range: [0, bins] }, y: { distr: 3, range: [0.5, Math.max(10, ...counts) * 1.2] } },
    axes: [
      axis({
        size: AXIS_HEIGHT,
        grid: { show: false },
        splits: () => [0, bins / 3, (2 * bins) / 3, bins],
        values: (_, splits) => splits.map((bin) => edges[bin]),
      }),
      axis({ size: 56, splits: () => [1, 10, 100, 1e3, 1e4, 1e5, 1e6], filter: (_, splits) => splits }),
    ],
    series: [
      {},
      { fill: colour("running"), width: 0, paths: uPlot.paths.bars({ size: [0.85] }), points: { show: false } },
    ],
  };
  const plot = new uPlot(options, [counts.map((_, bin) => bin + 0.5), counts.map((tasks) => tasks || null)], holder);
  followPointer(plot, (x) => {
    const bin = Math.floor(x);
    return counts[bin] ? `${counted(counts[bin])} from ${edges[bin]} to ${edges[bin + 1]}` : undefined;
  });
  return plot;
}

function drawLanes(plot, lanes, marked) {
  const { ctx, bbox } = plot;
  const [succeeded, running, killed, failed] = ["succeeded", "running", "quiet", "failed"].map(colour);
  const fills = { succeeded, running, killed, commitDenied: killed };
  const x = (time) => Math.max(bbox.left, Math.min(bbox.left + bbox.width, plot.valToPos(time, "x", true)));
  const height = bbox.height / lanes.length;
  // Failures are drawn last, so that a neighbour never hides one.
  for (const isFailure of [false, true]) {
    for (const [lane, bars] of lanes.entries()) {
      for (const { start, end, status, taskId } of bars.filter((bar) => !(bar.status in fills) === isFailure)) {
        ctx.fillStyle = marked.includes(taskId) ? colour("marked") : (fills[status] ?? failed);
        const width = x(end) - x(start);
        ctx.fillRect(x(start), bbox.top + (lane + 0.12) * height, Math.max(2, width - (width > 5)), height * 0.76);
      }
    }
  }
}

function timeline(holder, { from, to, executors, marked }) {
  const lanes = executors.flatMap((executor) => executor.lanes);
  const labels = new Map();
  let first = 0;
  for (const { id, lanes: own } of executors) {
    if (own.length > 0) labels.set(first + own.length / 2, `Executor ${id}`);
    first += own.length;
  }
  const laneHeight = Math.max(3, Math.min(26, 480 / lanes.length), (14 * labels.size) / lanes.length || 0);
  const zoom = (plot) => {
    const { left, width } = plot.select;
    const at = (position) => plot.posToVal(position, "x").toFixed(3);
    if (width > 0) go({ from: at(left), to: at(left + width) }, "timeline");
  };
  const options = {
    width: holder.clientWidth,
    height: Math.max(1, lanes.length) * laneHeight + AXIS_HEIGHT + 8,
    padding: [8, 28, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: 6 } },
    scales: { x: { time: false, range: [from, to] }, y: { dir: -1, range: [0, Math.max(1, lanes.length)] } },
    axes: [
      axis({ size: AXIS_HEIGHT, space: 100, values: (_, splits) => splits.map(shownTime) }),
      axis({
        size: 16 + 7 * Math.max(0, ...Array.from(labels.values(), (label) => label.length)),
        grid: { show: false },
        splits: () => [...labels.keys()],
        values: () => [...labels.values()],
      }),
    ],
    series: [{}, { paths: () => null, points: { show: false } }],
    hooks: { draw: [(plot) => drawLanes(plot, lanes, marked)], setSelect: [zoom] },
  };
  const plot = new uPlot(
    options,
    [
      [from, to],
      [0, 0],
    ],
    holder,
  );
  let bar;
  followPointer(plot, (time, lane) => {
    const slack = (2 * (to - from)) / plot.over.clientWidth;
    const within = (margin) =>
      lanes[Math.floor(lane)]?.find(({ start, end }) => time >= start - margin && time <= end + margin);
    bar = within(0) ?? within(slack);
    const what = bar?.tasks > 1 ? counted(bar.tasks) : `Task ${bar?.taskId}, partition ${bar?.partition}`;
    return bar && `${what}: ${bar.status}, ${shownTime(Number((bar.end - bar.start).toPrecision(3)))}`;
  });
  plot.over.addEventListener("click", () => bar && !plot.select.width && go({ task: bar.taskId }, "task"));
  return plot;
}

/** Draws the charts inside `root`, and lets go of those that have left the page. */
export function drawCharts(root) {
  for (const [holder, plot] of plots) {
    if (holder.isConnected && !root.contains(holder)) continue;
    plot.destroy();
    plots.delete(holder);
    tip.hidden = true;
  }
  for (const holder of root.querySelectorAll("[data-chart]")) {
    plots.set(holder, { histogram, timeline }[holder.dataset.chart](holder, JSON.parse(holder.dataset.values)));
  }
}

addEventListener("resize", () => drawCharts(document));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawCharts(document));
