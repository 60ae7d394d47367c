import type { Run } from "../../model/run.ts";
import type { Content } from "../html.ts";

export interface Visit {
  readonly run: Run;
  /** The path below which this run's pages are. */
  readonly base: string;
  readonly query: URLSearchParams;
}

/** One look at a run, as the API gives it and as people read it. */
export interface View {
  readonly title: string;
  readonly data: unknown;
  body(): Content;
}

export type ListPage = (visit: Visit) => View | Promise<View>;

/** Nothing if there is no such item. */
export type ItemPage = (visit: Visit, key: string) => View | undefined | Promise<View | undefined>;
