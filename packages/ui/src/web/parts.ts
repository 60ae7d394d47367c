import { count, shorten } from "../format.ts";
import type { TaskCounts } from "../model/run.ts";
import { type Content, type Html, html } from "./html.ts";

// The pieces that pages are made of.

const MAX_TOOLTIP = 1000;

export interface Frame {
  readonly title: string;
  readonly home: string;
  readonly name?: Content;
  readonly tabs?: ReadonlyArray<{ readonly label: string; readonly href: string; readonly isCurrent: boolean }>;
  /** Whether the page should keep itself up to date. */
  readonly isLive: boolean;
  readonly json?: string;
  /** Whether it stands for something that is not there, or not yet. */
  readonly isMissing?: boolean;
}

export function frame({ title, home, name, tabs = [], isLive, json, isMissing = false }: Frame, body: Content): Html {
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
<body data-live="${String(isLive)}" data-missing="${String(isMissing)}">
  <header>
    <a class="brand" href="${home}"><img src="/assets/icon.svg" alt="" width="20" height="20">Hibana</a>
    <nav>${links}</nav>
    <div class="name" id="name" data-part>${name}</div>
    ${json && html`<a class="quiet" href="${json}">JSON</a>`}
  </header>
  <p id="stale" class="note" role="status" hidden><span></span> <a href="${home}">See what it serves now.</a></p>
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

export function badge(status: string): Html {
  return html`<span class="badge" data-status="${status}">${status.replace(/[A-Z]/g, (next) => ` ${next.toLowerCase()}`)}</span>`;
}

export function link(href: string, label: Content): Html {
  return html`<a href="${href}">${label}</a>`;
}

/** Text that may be cut short, and so is whole in a tooltip. */
export function clip(text: string | undefined, style = ""): Content {
  return (
    text &&
    html`<span class="clip ${style}" title="${shorten(text, MAX_TOOLTIP)}">${shorten(text.split("\n")[0], MAX_TOOLTIP)}</span>`
  );
}

/** A cell that takes the room which the other columns leave. `text` is what `first` says. */
export function twoLines(first: Content, text: string, second: string | undefined): Html {
  return html`<div class="origin" title="${text}">${first}<code title="${second}">${second}</code></div>`;
}

export function errorCard(text: string | undefined): Content {
  return text && html`<pre class="card error">${text}</pre>`;
}

export function notFound(why: Content): Html {
  return frame({ title: "Not found", home: "/", isLive: true, isMissing: true }, heading("Not found", why));
}

export function meter(used: number, total: number, label: Content, status = "running"): Html {
  return html`<span class="meter"><progress data-status="${status}" value="${used}" max="${total || 1}"></progress>${label}</span>`;
}

export function taskProgress({ succeeded, failed }: TaskCounts, total: number, status: string): Html {
  if (total === 0) return html`<span class="quiet">none</span>`;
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
