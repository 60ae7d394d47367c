import { DRIVER } from "@hibana/core";
import * as Either from "effect/Either";
import { type Connection, connectTo, type LinkOptions } from "../link/connection.ts";
import { LocatePeer } from "../link/requests.ts";
import type { Place } from "../link/sockets.ts";

const DIAL_TIMEOUT_MS = 10_000;

interface Route {
  readonly connection: Promise<Connection>;
  readonly abandon: (reason: Error) => void;
}

/** An executor's connections to the driver and, made on first use, to other executors. */
export class Peers {
  readonly #link: LinkOptions;
  readonly #driver: Promise<Connection>;
  readonly #routes = new Map<string, Route>();

  constructor(driver: Connection, link: LinkOptions) {
    this.#link = link;
    this.#driver = Promise.resolve(driver);
  }

  readonly route = (address: string): Promise<Connection> => {
    if (address === DRIVER) return this.#driver;
    const known = this.#routes.get(address);
    if (known) return known.connection;
    const { promise: connection, resolve, reject } = Promise.withResolvers<Connection>();
    const route = { connection, abandon: reject };
    const forget = (): boolean => this.#routes.get(address) === route && this.#routes.delete(address);
    this.#routes.set(address, route);
    connection.then((opened) => opened.closed).then(forget, forget);
    this.#connect(address).then((opened) => {
      if (this.#routes.get(address) === route) resolve(opened);
      else opened.close("it was no longer wanted");
    }, reject);
    return connection;
  };

  drop(address: string): void {
    const route = this.#routes.get(address);
    this.#routes.delete(address);
    route?.abandon(new Error("it was lost"));
    route?.connection.then(
      (opened) => opened.close("the driver gave it up"),
      () => {},
    );
  }

  async #connect(address: string): Promise<Connection> {
    const located = await (await this.#driver).call(DRIVER, LocatePeer.name, address);
    let failure: unknown = new Error("it was lost");
    for (const place of Either.getOrThrowWith(located, (error) => error) as readonly Place[]) {
      try {
        return await connectTo(place, this.#link, DIAL_TIMEOUT_MS);
      } catch (error) {
        failure = error;
      }
    }
    throw failure;
  }
}
