import { readFileSync } from "node:fs";
import * as nodeModule from "node:module";
import { extname } from "node:path";
import { fileURLToPath } from "node:url";
import { isBun, USER_SCRIPT } from "../locations.ts";
import { runtime } from "../runtime.ts";
import { alignLines, withLineMap } from "./align-lines.ts";
import { instrument } from "./instrument.ts";
import { loadParser } from "./syntax.ts";

const BUN_LOADERS: Record<string, Bun.Loader> = { ".ts": "ts", ".mts": "ts", ".cts": "ts", ".tsx": "tsx" };

function registerOnBun(): void {
  const isWatching = process.execArgv.some((flag) => flag === "--watch" || flag === "--hot");
  // Bun's paths keep their query, and `?raw` asks for the file's text.
  const filter = new RegExp(USER_SCRIPT.source.replace(/\$$/, "(?:\\?(?!raw$).*)?$"));
  Bun.plugin({
    name: "hibana",
    setup(build) {
      build.onLoad({ filter }, (args) => {
        const path = args.path.replace(/(?<=[jt]sx?)\?.*/, "");
        // Bun watches only the files that it has read itself.
        if (isWatching) void import(`${path}?raw`);
        return { contents: instrument(path, readFileSync(path, "utf8")), loader: BUN_LOADERS[extname(path)] ?? "jsx" };
      });
    },
  });
}

const loadOnDeno: nodeModule.LoadHookSync = (url, context, nextLoad) => {
  const loaded = nextLoad(url, context);
  const path = url.startsWith("file:") && !context.importAttributes?.type ? fileURLToPath(url) : "";
  if (!USER_SCRIPT.test(path) || typeof loaded.source !== "string") return loaded;
  if (/\.[cm]?js$/.test(path)) return { ...loaded, source: instrument(path, loaded.source) };
  const aligned = alignLines(path, loaded.source);
  return aligned === undefined ? loaded : { ...loaded, source: withLineMap(instrument(path, aligned), url) };
};

function registerOnDeno(): void {
  // Deno cannot load a module from inside a hook.
  loadParser();
  let hooks: nodeModule.ModuleHooks | undefined;
  const setHooked = (isHooked: boolean): void => {
    if (isHooked === (hooks !== undefined)) return;
    hooks?.deregister();
    hooks = isHooked ? nodeModule.registerHooks({ load: loadOnDeno }) : undefined;
  };
  setHooked(true);
  // While any hook is registered, Deno's `require` fails on native addons and on ES modules that have imports.
  const commonJs = nodeModule.default.prototype as unknown as { load(path: string): unknown };
  const { load } = commonJs;
  commonJs.load = function (path) {
    const wasHooked = hooks !== undefined;
    setHooked(USER_SCRIPT.test(path) && /\.(c?js|cts)$/.test(path));
    try {
      return load.call(this, path);
    } finally {
      setHooked(wasHooked);
    }
  };
}

/** Instruments the user's files that load from now on. */
export function registerTransform(): void {
  if (runtime.isTransforming) return;
  runtime.isTransforming = true;
  if (isBun) registerOnBun();
  else registerOnDeno();
}
