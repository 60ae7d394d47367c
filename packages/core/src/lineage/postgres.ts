import { copyValue } from "@hibana/records";
import * as Effect from "effect/Effect";
import type { Driver } from "../driver/driver.ts";
import { now } from "../driver/origin.ts";
import type { PostgresOptions } from "../services/postgres.ts";
import { Dataset } from "./dataset.ts";

export function postgres(driver: Driver, url: string, given: PostgresOptions): Dataset {
  const copied = now(() => copyValue(given));
  return Dataset.define(driver, "postgres", [], (origin) => {
    const request = { origin, url, options: copied() };
    return driver.defaultParallelism.pipe(
      Effect.flatMap((defaultParallelism) => driver.services.postgres.read({ ...request, defaultParallelism })),
      // The dataset and its stand-ins hold `narrow` for as long as any partition may be computed again.
      Effect.tap(({ narrow, release }) => driver.cleaner.watch(narrow, release)),
    );
  });
}
