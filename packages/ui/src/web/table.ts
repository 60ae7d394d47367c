import { bytes, count, duration } from "../format.ts";
import { type Content, type Html, html } from "./html.ts";
import { link, withQuery } from "./parts.ts";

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

/** What `remark` gives for a row goes on a line of its own below it. */
export function table<Row>(
  rows: readonly Row[],
  columns: readonly TableColumn<Row>[],
  whenEmpty: Content,
  remark?: (row: Row) => Content,
): Html {
  if (rows.length === 0) return html`<p class="card empty">${whenEmpty}</p>`;
  const shown = columns.filter(({ isOptional, cell }) => !isOptional || rows.some(cell));
  const align = ({ isNumber }: TableColumn<Row>): string => (isNumber ? "number" : "");
  const head = shown.map((column) => html`<th class="${align(column)}">${column.label}</th>`);
  const body = rows.map((row) => {
    const cells = shown.map((column) => html`<td class="${align(column)}">${column.cell(row)}</td>`);
    const more = remark?.(row);
    return html`<tr>${cells}</tr>${more && html`<tr class="remark"><td colspan="${shown.length}"><div>${more}</div></td></tr>`}`;
  });
  return html`<div class="card scroll"><table><thead><tr>${head}</tr></thead><tbody>${body}</tbody></table></div>`;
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
