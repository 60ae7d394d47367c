import { randomUUID } from "node:crypto";
import * as Schema from "effect/Schema";
import type { Msg, NatsConnection } from "nats";
import { check, parseJson, toJson } from "../schemas.ts";

// A message that NATS would not carry stays with its sender, and a ticket goes in its place. The receiver asks for one
// piece at a time, so it is never sent more than it can take, for which NATS would drop it as a slow consumer.

/** `max_payload` counts headers too. */
const HEADER_BYTES = 256;
const MAX_PIECE_BYTES = 1 << 20;
const TICKET_MARK = "@".charCodeAt(0);

export const REQUEST_TIMEOUT_MS = 2000;
/** How long a message waits for the next request for a piece of it. */
export const HOLD_MS = 30_000;

const Ticket = Schema.Struct({ subject: Schema.String, length: Schema.Int });

export function pieceBytes(nats: NatsConnection): number {
  return Math.min(MAX_PIECE_BYTES, nats.info?.max_payload ?? Infinity) - HEADER_BYTES;
}

export function cut(bytes: Uint8Array, size: number): Uint8Array[] {
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) => bytes.subarray(n * size, (n + 1) * size));
}

/** The large messages that this process has sent, until they have been fetched. */
export class Outbox {
  readonly #prefix: string;
  readonly #held = new Map<string, { readonly bytes: Uint8Array; readonly timer: NodeJS.Timeout }>();
  #next = 0;

  constructor(namespace: string) {
    this.#prefix = `${namespace}.${randomUUID()}`;
  }

  /** Where requests for pieces arrive. */
  get subject(): string {
    return `${this.#prefix}.*`;
  }

  /** Gives the message itself if it fits, and otherwise its ticket. */
  fit(nats: NatsConnection, bytes: Uint8Array): Uint8Array {
    if (bytes.length <= pieceBytes(nats)) return bytes;
    const subject = `${this.#prefix}.${this.#next++}`;
    this.#held.set(subject, { bytes, timer: setTimeout(() => this.#held.delete(subject), HOLD_MS).unref() });
    return Buffer.concat([Uint8Array.of(TICKET_MARK), toJson({ subject, length: bytes.length })]);
  }

  /** The answer is empty for a message that has gone. */
  answer(nats: NatsConnection, request: Msg): void {
    const held = this.#held.get(request.subject);
    const start = Number(request.string());
    const end = start + pieceBytes(nats);
    request.respond(held?.bytes.subarray(start, end));
    if (held && end < held.bytes.length) held.timer.refresh();
    else this.#held.delete(request.subject);
  }
}

export function isTicket(bytes: Uint8Array): boolean {
  return bytes[0] === TICKET_MARK;
}

/** Gives the message that a ticket stands for. What only looks like a ticket comes back as it is. */
export async function redeem(nats: NatsConnection, bytes: Uint8Array): Promise<Uint8Array> {
  const ticket = check(Ticket, parseJson(bytes.subarray(1)));
  if (ticket._tag === "Left") return bytes;
  const pieces: Uint8Array[] = [];
  for (let offset = 0; offset < ticket.right.length; ) {
    const { data } = await nats.request(ticket.right.subject, String(offset), { timeout: REQUEST_TIMEOUT_MS });
    if (data.length === 0) throw new Error("a large message was not fetched in time");
    pieces.push(data);
    offset += data.length;
  }
  return Buffer.concat(pieces);
}
