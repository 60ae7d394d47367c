import type { Html } from "./html.ts";

export interface Reply {
  readonly status: number;
  readonly type: string;
  readonly body: string;
  readonly headers?: Readonly<Record<string, string>>;
}

export type Site = (url: URL) => Promise<Reply>;

export const API = "/api/v1";

export function textReply(status: number, body: string): Reply {
  return { status, type: "text/plain", body };
}

export function jsonReply(value: unknown, status = 200): Reply {
  return { status, type: "application/json", body: JSON.stringify(value) };
}

export function pageReply(page: Html, status = 200): Reply {
  return { status, type: "text/html", body: page.text };
}

export function redirect(location: string): Reply {
  return { ...textReply(302, ""), headers: { location } };
}
