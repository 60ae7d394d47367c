import { readFileSync } from "node:fs";
import * as nodeModule from "node:module";
import { extname } from "node:path";
import { fileURLToPath } from "node:url";
import { isBun, USER_SCRIPT } from "../locations.ts";
import { runtime } from "../runtime.ts";
import { alignLines } from "./align-lines.ts";
import { instrument } from "./instrument.ts";

const BUN_LOADERS: Record<string, Bun.Loader> = { ".ts": "ts", ".mts": "ts", ".cts": "ts", ".tsx": "tsx" };

function registerOnBun(): void {
  Bun.plugin({
    name: "hibana",
    setup(build) {
      build.onLoad({ filter: USER_SCRIPT }, ({ path }) => ({
        contents: instrument(path, readFileSync(path, "utf8")),
        loader: BUN_LOADERS[extname(path)] ?? "jsx",
      }));
    },
  });
}

function registerOnDeno(): void {
  nodeModule.registerHooks({
    load(url, context, nextLoad) {
      const loaded = nextLoad(url, context);
      const path = url.startsWith("file:") && !context.importAttributes?.type ? fileURLToPath(url) : "";
      if (!USER_SCRIPT.test(path) || typeof loaded.source !== "string") return loaded;
      const isCompiled = !/\.[cm]?js$/.test(path);
      return { ...loaded, source: instrument(path, isCompiled ? alignLines(path, loaded.source) : loaded.source) };
    },
  });
}

/** Instruments the user's files that load from now on. */
export function registerTransform(): void {
  if (runtime.isTransforming) return;
  runtime.isTransforming = true;
  if (isBun) registerOnBun();
  else registerOnDeno();
}
