import { fileURLToPath } from "node:url";
import type { ModuleRef } from "@hibana/closure";
import { DRIVER, type Transport } from "@hibana/core";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { attempt } from "../attempt.ts";
import { GetCode, ListCode } from "../link/requests.ts";
import { listCode, packageFolderOf, readPart } from "./trace.ts";

/**
 * Gives executors installed packages, and no other file until the returned function has seen it among the `modules` of
 * a stage plan or a shipment.
 */
export function serveCode(transport: Transport["Type"]): Effect.Effect<(object: unknown) => void, never, Scope.Scope> {
  const named = new Set<string>();
  const listed = new Set<string>();
  return Effect.gen(function* () {
    yield* transport.serve(DRIVER, ListCode, (url) =>
      attempt(`send ${url} to an executor`, () => {
        const file = fileURLToPath(url);
        if (!packageFolderOf(file) && !named.has(url) && !listed.has(file))
          throw new Error("it is no installed package, and no task uses it");
        const listing = listCode(file);
        for (const part of listing.parts) listed.add(part);
        return listing;
      }),
    );
    yield* transport.serve(DRIVER, GetCode, (part) =>
      attempt(`send ${part} to an executor`, () => {
        if (!listed.has(part)) throw new Error("no module needs it");
        return readPart(part);
      }),
    );
    return (object) => {
      const { modules } = Object(object) as { modules?: readonly ModuleRef[] };
      if (Array.isArray(modules)) for (const ref of modules) named.add(ref?.module);
    };
  });
}
