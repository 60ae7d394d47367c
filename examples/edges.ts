import { fileURLToPath } from "node:url";
import type { HibanaContext, RDD } from "hibana";

const SAMPLE = fileURLToPath(new URL("data/links.txt", import.meta.url));

/** Reads a graph with one `from to` on each line, and `#` before comments. */
export function readEdges(sc: HibanaContext, path: string = SAMPLE): RDD<[string, string]> {
  return sc
    .textFile(path)
    .filter((line) => line.trim() !== "" && !line.startsWith("#"))
    .map((line) => {
      const [from, to] = line.trim().split(/\s+/);
      if (to === undefined) throw new Error(`Expected "from to", but a line is "${line}"`);
      return [from, to];
    });
}
