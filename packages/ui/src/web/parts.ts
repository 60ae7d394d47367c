import { bytes, count, duration } from "../format.ts";
import type { TaskCounts } from "../model/run.ts";
import { type Content, type Html, html } from "./html.ts";

// The pieces that pages are made of.

export interface Frame {
  readonly title: string;
  readonly home: string;
  readonly name?: Content;
  readonly tabs?: ReadonlyArray<{ readonly label: string; readonly href: string; readonly isCurrent: boolean }>;
  /** Whether the page should keep itself up to date. */
  readonly isLive: boolean;
  readonly json?: string;
}

export function frame({ title, home, name, tabs = [], isLive, json }: Frame, body: Content): Html {
  const links = tabs.map(
    ({ label, href, isCurrent }) => html`<a href="${href}" aria-current="${isCurrent ? "page" : "false"}">${label}</a>`,
  );
  return html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
  <title>${title} · Hibana</title>
  <link rel="icon" href="/assets/icon.svg">
  <link rel="stylesheet" href="/assets/uplot.css"><link rel="stylesheet" href="/assets/page.css">
  <script type="module" src="/assets/page.js"></script>
</head>
<body data-live="${String(isLive)}">
  <header>
    <a class="brand" href="${home}"><img src="/assets/icon.svg" alt="" width="20" height="20">Hibana</a>
    <nav>${links}</nav>
    <div class="name" id="name" data-part>${name}</div>
    ${json && html`<a class="quiet" href="${json}">JSON</a>`}
  </header>
  <p id="offline" class="note" hidden>The server has stopped answering. An application that has ended is in <code>hibana history</code>.</p>
  <main>${body}</main>
  <div id="tip" hidden></div>
</body>
</html>`;
}

/** A live page replaces only the sections that have changed. An empty one keeps its place for later. */
export function section(id: string, title: Content, body: Content): Html {
  const isEmpty = !body || (Array.isArray(body) && body.length === 0);
  return html`<section id="${id}" data-part>${!isEmpty && [title && html`<h2>${title}</h2>`, body]}</section>`;
}

export function heading(title: Content, subtitle: Content, facts: Readonly<Record<string, Content>> = {}): Html {
  const tiles = Object.entries(facts).map(
    ([label, value]) => value && html`<div><dt>${label}</dt><dd>${value}</dd></div>`,
  );
  return section("heading", "", html`<h1>${title}</h1><p class="quiet">${subtitle}</p><dl class="facts">${tiles}</dl>`);
}

export interface TableColumn<Row> {
  readonly label: Content;
  readonly cell: (row: Row) => Content;
  readonly isNumber?: boolean;
  /** Leaves the column out when no row has anything in it. */
  readonly isOptional?: boolean;
}

export function column<Row>(label: Content, cell: (row: Row) => Content): TableColumn<Row> {
  return { label, cell };
}

export function optional<Row>(label: Content, cell: (row: Row) => Content): TableColumn<Row> {
  return { label, cell, isOptional: true };
}

export function figure<Row>(label: Content, cell: (row: Row) => Content): TableColumn<Row> {
  return { label, cell, isNumber: true };
}

/** A figure that is left blank where it is zero. */
export function amount<Row>(label: Content, value: (row: Row) => number, show = bytes): TableColumn<Row> {
  return { label, cell: (row) => value(row) > 0 && show(value(row)), isNumber: true, isOptional: true };
}

export function table<Row>(rows: readonly Row[], columns: readonly TableColumn<Row>[], whenEmpty: Content): Html {
  if (rows.length === 0) return html`<p class="card empty">${whenEmpty}</p>`;
  const shown = columns.filter(({ isOptional, cell }) => !isOptional || rows.some(cell));
  const align = ({ isNumber }: TableColumn<Row>): string => (isNumber ? "number" : "");
  const head = shown.map((column) => html`<th class="${align(column)}">${column.label}</th>`);
  const body = rows.map(
    (row) => html`<tr>${shown.map((column) => html`<td class="${align(column)}">${column.cell(row)}</td>`)}</tr>`,
  );
  return html`<div class="card scroll"><table><thead><tr>${head}</tr></thead><tbody>${body}</tbody></table></div>`;
}

export function badge(status: string): Html {
  return html`<span class="badge" data-status="${status}">${status.replace(/[A-Z]/g, (next) => ` ${next.toLowerCase()}`)}</span>`;
}

export function link(href: string, label: Content): Html {
  return html`<a href="${href}">${label}</a>`;
}

export function meter(used: number, total: number, label: Content, status = "running"): Html {
  return html`<span class="meter"><progress data-status="${status}" value="${used}" max="${total || 1}"></progress>${label}</span>`;
}

export function taskProgress({ succeeded, failed }: TaskCounts, total: number, status: string): Html {
  const failures = failed > 0 && html` <span class="bad">(${count(failed)} failed)</span>`;
  return meter(succeeded, total, html`<span>${count(succeeded)}/${count(total)}${failures}</span>`, status);
}

/** The browser rewrites it in the reader's time zone. */
export function moment(time: number): Html {
  const text = new Date(time).toISOString();
  return html`<time datetime="${text}">${text}</time>`;
}

export function chart(kind: "histogram" | "timeline", description: string, data: unknown): Html {
  return html`<div class="chart" role="img" aria-label="${description}" data-chart="${kind}" data-values="${JSON.stringify(data)}"></div>`;
}

export function withQuery(query: URLSearchParams, changes: Readonly<Record<string, string | number | null>>): string {
  const next = new URLSearchParams(query);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) next.delete(name);
    else next.set(name, String(value));
  }
  return `?${next}`;
}

export const PAGE_SIZE = 50;

export interface Paged<Row> {
  readonly total: number;
  readonly page: number;
  readonly rows: readonly Row[];
}

export function paged<Row>(rows: readonly Row[], query: URLSearchParams): Paged<Row> {
  const page = Math.max(1, Math.min(Math.floor(Number(query.get("page"))) || 1, Math.ceil(rows.length / PAGE_SIZE)));
  return { total: rows.length, page, rows: rows.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE) };
}

export function pager({ total, page }: Paged<unknown>, query: URLSearchParams, anchor: string): Content {
  const to = (target: number, label: string): Html => link(`${withQuery(query, { page: target })}#${anchor}`, label);
  const last = Math.min(total, page * PAGE_SIZE);
  const range = `${count((page - 1) * PAGE_SIZE + 1)}–${count(last)} of ${count(total)}`;
  return (
    total > PAGE_SIZE &&
    html`<p class="pager">${page > 1 && to(page - 1, "← Previous")}<span class="quiet">${range}</span>${last < total && to(page + 1, "Next →")}</p>`
  );
}

export function time<Row>(label: Content, value: (row: Row) => number): TableColumn<Row> {
  return figure(label, (row) => duration(value(row)));
}
