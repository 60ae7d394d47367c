import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import type { Reply } from "./reply.ts";

const own = (name: string): URL => new URL(`./assets/${name}`, import.meta.url);
const { resolve } = createRequire(import.meta.url);

/** Everything that pages load comes from here, so they work offline. */
const ASSETS = new Map<string, readonly [type: string, file: string | URL]>([
  ["/assets/page.js", ["text/javascript", own("page.js")]],
  ["/assets/charts.js", ["text/javascript", own("charts.js")]],
  ["/assets/page.css", ["text/css", own("page.css")]],
  ["/assets/icon.svg", ["image/svg+xml", own("icon.svg")]],
  ["/assets/uplot.js", ["text/javascript", resolve("uplot/dist/uPlot.esm.js")]],
  ["/assets/uplot.css", ["text/css", resolve("uplot/dist/uPlot.min.css")]],
]);

export async function assetAt(path: string): Promise<Reply | undefined> {
  const asset = ASSETS.get(path);
  return asset && { status: 200, type: asset[0], body: await readFile(asset[1], "utf8") };
}
