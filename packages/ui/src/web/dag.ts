import { Graph, layout } from "@dagrejs/dagre";
import type { RddInfo, StageInfo } from "@hibana/core";
import { shorten } from "../format.ts";
import { MAX_STAGE_DATASETS } from "../model/tracker.ts";
import { type Content, type Html, html } from "./html.ts";

/** A stage as the picture shows it. */
export interface DrawnStage {
  readonly info: StageInfo;
  readonly status: string;
  readonly caption: string;
  readonly href: string | undefined;
}

interface Size {
  readonly width: number;
  readonly height: number;
}

interface Point {
  readonly x: number;
  readonly y: number;
}

interface Box extends Size {
  readonly id: number;
  readonly parentIds: readonly number[];
  readonly picture: Html;
}

const MAX_STAGES = 60;
const NODE = { width: 340, height: 50 };
const PADDING = 12;
const HEADER = 36;
const CODE_CHARACTERS = 47;
/** The step that ends a stage is not a dataset of it. */
const LAST_STEP = -1;

/** Lays boxes out as a graph, with an arrow from each parent. */
function arrange(boxes: readonly Box[], rankdir: "TB" | "LR", ranksep: number): Size & { readonly picture: Html } {
  const graph = new Graph().setGraph({ rankdir, ranksep, nodesep: 14 }).setDefaultEdgeLabel(() => ({}));
  for (const { id, width, height } of boxes) graph.setNode(String(id), { width, height });
  for (const { id, parentIds } of boxes) {
    for (const parent of parentIds) if (graph.hasNode(String(parent))) graph.setEdge(String(parent), String(id));
  }
  layout(graph);
  const arrows = graph.edges().map((edge) => {
    const points: Point[] = graph.edge(edge).points;
    return html`<polyline class="edge" marker-end="url(#arrow)" points="${points.map(({ x, y }) => `${x},${y}`).join(" ")}"/>`;
  });
  const placed = boxes.map(({ id, width, height, picture }) => {
    const { x, y }: Point = graph.node(String(id));
    return html`<g transform="translate(${x - width / 2} ${y - height / 2})">${picture}</g>`;
  });
  const { width, height }: Size = graph.graph();
  return { width, height, picture: html`${arrows}${placed}` };
}

type DrawnDataset = Pick<RddInfo, "id" | "parentIds" | "operation" | "callSite"> & Partial<RddInfo>;

function stepBox({ id, parentIds, operation, callSite, name, level, cached }: DrawnDataset, source = ""): Box {
  const mark = cached ? "cached" : level ? "persisted" : "";
  const title = shorten(name ? `${operation} “${name}”` : level ? `${operation} [${id}]` : operation, mark ? 17 : 25);
  const place = callSite.split(/[\\/]/).at(-1) ?? "";
  const start = source.length > CODE_CHARACTERS ? Math.max(0, source.indexOf(`.${operation}(`)) : 0;
  return {
    id,
    parentIds,
    ...NODE,
    picture: html`<g class="step ${mark}"><title>${operation} ${name} at ${callSite}${level && `, ${level.name}`}&#10;${source}</title>
      <rect width="${NODE.width}" height="${NODE.height}" rx="6"/>
      <text class="operation" x="10" y="20">${title}${mark && html`<tspan class="mark" dx="8">${mark}</tspan>`}</text>
      <text class="place" x="${NODE.width - 10}" y="20">${place.length > 22 ? `…${place.slice(-21)}` : place}</text>
      <text class="code" x="10" y="39">${shorten(source.slice(start), CODE_CHARACTERS)}</text></g>`,
  };
}

function stageBox({ info, status, caption, href }: DrawnStage, sources: ReadonlyMap<string, string>): Box {
  const { operation, callSite, rdds, stageId } = info;
  const last: DrawnDataset = { id: LAST_STEP, operation, callSite, parentIds: rdds.slice(0, 1).map(({ id }) => id) };
  // An operator that combines before its shuffle is a dataset of the stage already.
  const isListed = rdds[0]?.operation === operation && rdds[0].callSite === callSite;
  const steps = (isListed ? rdds : [...rdds, last]).map((step) => stepBox(step, sources.get(step.callSite)));
  const inner = arrange(steps, "TB", 16);
  const [width, height] = [inner.width + 2 * PADDING, inner.height + HEADER + PADDING];
  const cut = rdds.length >= MAX_STAGE_DATASETS && `, last ${rdds.length} steps`;
  const box = html`<g class="stage" data-status="${status}"><rect width="${width}" height="${height}" rx="10"/>
    <text class="title" x="${PADDING}" y="23">Stage ${stageId}${cut}<tspan class="status" dx="8">${status}</tspan></text>
    <text class="place" x="${width - PADDING}" y="23">${caption}</text>
    <g transform="translate(${PADDING} ${HEADER})">${inner.picture}</g></g>`;
  return {
    id: stageId,
    parentIds: info.parentIds,
    width,
    height,
    picture: href ? html`<a href="${href}">${box}</a>` : box,
  };
}

/** Stages run from left to right, and the steps inside each from top to bottom. */
export function drawStages(stages: readonly DrawnStage[], sources: ReadonlyMap<string, string>): Content {
  if (stages.length === 0) return undefined;
  const boxes = stages.slice(-MAX_STAGES).map((stage) => stageBox(stage, sources));
  const { width, height, picture } = arrange(boxes, "LR", 36);
  return html`<div class="card scroll dag">
    <svg width="${width + 4}" height="${height + 4}" viewBox="-2 -2 ${width + 4} ${height + 4}" aria-label="Stages and their steps">
      <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="5" markerHeight="5" orient="auto"><path d="M0 0L8 4L0 8z"/></marker>
      ${picture}
    </svg></div>
    ${stages.length > MAX_STAGES && html`<p class="quiet">The last ${MAX_STAGES} of ${stages.length} stages are drawn.</p>`}`;
}
