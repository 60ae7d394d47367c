import * as Context from "effect/Context";
import * as Layer from "effect/Layer";

/** What listeners hear. */
export type HibanaEvent = { readonly _tag: "ApplicationStarted"; readonly time: number };

export type Listener = (event: HibanaEvent) => void;

export class EventBus extends Context.Tag("hibana/EventBus")<
  EventBus,
  {
    /** Lets a publisher skip building events that nobody would hear. */
    readonly hasListeners: () => boolean;
    publish(event: HibanaEvent): void;
    /** Returns the function that removes the listener. */
    subscribe(listener: Listener): () => void;
  }
>() {
  static readonly layer: Layer.Layer<EventBus> = Layer.sync(EventBus, () => {
    const listeners = new Set<Listener>();
    return {
      hasListeners: () => listeners.size > 0,
      publish(event) {
        for (const listener of listeners) {
          try {
            listener(event);
          } catch (error) {
            console.error("hibana: a listener threw, and the job goes on:", error);
          }
        }
      },
      subscribe(listener) {
        listeners.add(listener);
        return () => void listeners.delete(listener);
      },
    };
  });
}
