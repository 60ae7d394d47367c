import { type MessagePort, receiveMessageOnPort } from "node:worker_threads";

/**
 * Deno searches each message that arrives for ports, with a `for…in` that lists every byte of a typed array, at a great
 * cost in time and garbage. It does not look inside a set.
 */
export type Sealed<Message> = ReadonlySet<Message>;

interface Port {
  postMessage(value: unknown, moved: ArrayBuffer[]): void;
}

export function post<Message>(port: Port, message: Message, moved: ArrayBuffer[] = []): void {
  port.postMessage(new Set().add(message), moved);
}

export function unseal<Message>([message]: Sealed<Message>): Message {
  return message;
}

/** The port's next message, if one is waiting. */
export function receive<Message>(port: MessagePort): Message | undefined {
  const received = receiveMessageOnPort(port);
  return received && unseal<Message>(received.message);
}
