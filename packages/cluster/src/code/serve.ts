import { fileURLToPath } from "node:url";
import { DRIVER, type Transport } from "@hibana/core";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { attempt } from "../attempt.ts";
import { GetCode, ListCode } from "../link/requests.ts";
import { listCode, packageFolderOf, readPart } from "./trace.ts";

/** Gives executors installed packages, and the `offered` modules with what they import. No other file can be asked for. */
export function serveCode(
  transport: Transport["Type"],
  offered: ReadonlySet<string>,
): Effect.Effect<void, never, Scope.Scope> {
  const listed = new Set<string>();
  return Effect.zipRight(
    transport.serve(DRIVER, ListCode, (url) =>
      attempt(`send ${url} to an executor`, () => {
        const file = fileURLToPath(url);
        if (!packageFolderOf(file) && !offered.has(url))
          throw new Error("it is neither an installed package nor a plugin");
        const listing = listCode(file);
        for (const part of listing.parts) listed.add(part);
        return listing;
      }),
    ),
    transport.serve(DRIVER, GetCode, (part) =>
      attempt(`send ${part} to an executor`, () => {
        if (!listed.has(part)) throw new Error("no module needs it");
        return readPart(part);
      }),
    ),
  );
}
