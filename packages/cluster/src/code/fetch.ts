import { sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { DRIVER, type ModuleLocator, type Transport } from "@hibana/core";
import * as Effect from "effect/Effect";
import { attempt } from "../attempt.ts";
import { GetCode, ListCode } from "../link/requests.ts";
import { inMirror, stampOf, writeFiles, writeLinks } from "./layout.ts";

/** Copies from the driver what this machine does not have. */
export function moduleLocator(transport: Transport["Type"], mirror: string): ModuleLocator["Type"] {
  const located = new Map<string, string>();
  const copied = new Set<string>();
  const inTurn = Effect.unsafeMakeSemaphore(1).withPermits(1);
  const copy = (part: string): Effect.Effect<unknown, Error> =>
    transport.call(DRIVER, GetCode, part).pipe(
      Effect.flatMap((files) => attempt(`store a copy of ${part}`, () => writeFiles(mirror, files))),
      Effect.map(() => copied.add(part)),
    );
  const fetch = (url: string): Effect.Effect<string, Error> =>
    Effect.gen(function* () {
      const file = fileURLToPath(url);
      // A copied plugin names its thread part by a path beside its own.
      if (file.startsWith(mirror + sep)) return url;
      const { stamp, parts, links } = yield* transport.call(DRIVER, ListCode, url);
      if (stamp !== undefined && stamp === stampOf(file)) return url;
      yield* Effect.forEach(new Set(parts).difference(copied), copy, { concurrency: 4, discard: true });
      yield* attempt(`link the packages of ${file}`, () => writeLinks(mirror, links));
      return pathToFileURL(inMirror(mirror, file)).href;
    }).pipe(Effect.tap((found) => located.set(url, found)));
  const known = (url: string): Effect.Effect<string, Error> =>
    Effect.suspend(() => Effect.orElse(Effect.fromNullable(located.get(url)), () => fetch(url)));
  return (url) => inTurn(known(url));
}
