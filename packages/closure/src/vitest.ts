// This module is itself a Vite plugin: `plugins: [import("hibana/vitest")]`. Vitest compiles files in one process and runs
// them in others, so each file carries what instrumenting it has noted.
import { createHash } from "node:crypto";
import { type FileNotes, HOOKS, instrumentation } from "./instrumentation.ts";
import { OWN_SCRIPT, PRELOAD_ENTRY, USER_SCRIPT } from "./locations.ts";
import { instrumentInPasses } from "./transform/instrument.ts";
import { mappingsOf } from "./transform/source-map.ts";

const IDS_PER_FILE = 2 ** 16;

export const name: string = "hibana";
export const enforce = "pre";

/** A `vite.config.ts` may serve for builds too. */
export function apply(): boolean {
  return process.env.VITEST !== undefined;
}

export function config(): object {
  // Vitest would compile a Hibana that is linked into the project, as it does the project's own files.
  return { test: { setupFiles: [PRELOAD_ENTRY], server: { deps: { external: [OWN_SCRIPT] } } } };
}

export function configureVitest({ project }: { project: { config: { pool: string } } }): void {
  const { pool } = project.config;
  if (pool.startsWith("vm")) throw new Error(`Hibana cannot run in Vitest's ${pool} pool. Use forks or threads.`);
}

/** The same in every run, since Vitest may keep what it has compiled. */
function firstId(path: string, source: string): number {
  const digest = createHash("sha256").update(path).update(source).digest("hex");
  return (1 + Number.parseInt(digest.slice(0, 9), 16)) * IDS_PER_FILE;
}

function takeNotes(id: number): FileNotes {
  const { files, sites, requires, hasPackages } = instrumentation;
  const notes = {
    ...{ id, file: { ...files[id], isAdopted: true }, sites: { ...sites }, hasPackages },
    requires: Array.from(requires, ({ specifier }) => specifier),
  };
  for (const key of Object.keys(sites)) delete sites[Number(key)];
  delete files[id];
  requires.clear();
  return notes;
}

export function transform(source: string, path: string): { code: string; map: object } | undefined {
  if (path.startsWith("\0") || !USER_SCRIPT.test(path)) return undefined;
  const id = firstId(path, source);
  instrumentation.nextId = id;
  const passes = instrumentInPasses(path, source);
  if (!(id in instrumentation.files)) return undefined;
  const notes = Buffer.from(JSON.stringify(takeNotes(id))).toString("base64");
  const code = passes[passes.length - 1].apply();
  return {
    code: `import ${JSON.stringify(PRELOAD_ENTRY)};${HOOKS}.adopt("${notes}");\n${code.replace(/^#!/, "//")}`,
    map: { version: 3, sources: [path], sourcesContent: [source], names: [], mappings: `;${mappingsOf(passes, code)}` },
  };
}
