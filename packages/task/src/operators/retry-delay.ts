const FIRST_BACKOFF_MS = 50;
const MAX_BACKOFF_MS = 30_000;

interface Reply {
  readonly headers?: { get?(name: string): unknown; readonly "retry-after"?: unknown };
  readonly response?: Reply;
  readonly cause?: Reply;
}

/** The `Retry-After` of a `Response` that was thrown, or of one that an HTTP client's error carries. */
function askedDelay(error: Reply | undefined): number {
  const headers = error?.headers ?? error?.response?.headers ?? error?.cause?.headers;
  const text = String(
    (typeof headers?.get === "function" ? headers.get("retry-after") : headers?.["retry-after"]) ?? 0,
  );
  return (/^[\d.]+$/.test(text) ? 1000 * Number(text) : Date.parse(text) - Date.now()) || 0;
}

/** The milliseconds before the next try, given what `retryIf` said, or nothing if there is to be none. */
export function retryDelay(verdict: unknown, error: unknown, tries: number): number | undefined {
  if (typeof verdict !== "number" && !verdict) return undefined;
  // A header that is missing or is a date turns into NaN, which still means yes.
  if (typeof verdict === "number" && !Number.isNaN(verdict)) return Math.max(0, verdict);
  const backoffMs = Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** (tries - 1)) * (1 + Math.random() / 2);
  return Math.max(backoffMs, askedDelay(error as Reply));
}
