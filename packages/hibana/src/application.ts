import { randomBytes } from "node:crypto";
import { Application, Config } from "@hibana/core";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";

/** A fresh id, and the `app.name` setting. */
export const applicationLayer: Layer.Layer<Application, never, Config> = Layer.effect(
  Application,
  Effect.map(Config, (settings) => ({
    id: `app-${new Date().toISOString().replace(/\D/g, "").slice(0, 14)}-${randomBytes(4).toString("hex")}`,
    name: settings.get("app.name"),
  })),
);
