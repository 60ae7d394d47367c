import { expect, test } from "bun:test";
import { makeSettings } from "@hibana/core";
import * as Effect from "effect/Effect";
import { shownSettings } from "../src/model/secrets.ts";
import "../src/settings.ts";

test("a provider's defaults are shown as defaults, unless the user set them too", () => {
  const own = Effect.runSync(makeSettings({ "ui.retainedJobs": 3 }));
  const once = Effect.runSync(own.withDefaults({ "ui.retainedJobs": 1, "ui.retainedStages": "7" }));
  const twice = Effect.runSync(once.withDefaults({ "app.name": "b" }));
  const { written, defaults } = shownSettings(twice, String);
  expect(written).toEqual({ "ui.retainedJobs": "3" });
  expect(defaults).toMatchObject({ "ui.retainedStages": "7", "app.name": "b" });
});
