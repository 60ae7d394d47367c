import { existsSync, readFileSync, realpathSync } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { createRequire, isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import { type CodeFile, type CodeListing, stampOf } from "./layout.ts";

const PACKAGE_FOLDER = /^.*\/node_modules\/(?:@[^/]+\/)?[^/]+/;
const PACKAGE_NAME = /^(?:@[^/]+\/)?[^./#][^/]*/;
const SCRIPT = /\.(?:[cm]?[jt]s|[jt]sx)$/;
const REQUIRE_CALL = /\brequire\(\s*(["'`])([^"'`]+)\1\s*\)/g;
/** How a plugin names a module that is loaded elsewhere, such as its thread part. */
const NAMED_SCRIPT = /\b(?:import\.meta\.resolve|new URL)\(\s*(["'`])(\.[^"'`]+\.[cm]?[jt]s)\1/g;
const NEVER_LOADED = /\.(d\.[cm]?ts|[cm]?[jt]s\.map)$/;

const require = createRequire(import.meta.url);

export function packageFolderOf(path: string): string | undefined {
  return PACKAGE_FOLDER.exec(path)?.[0];
}

function nearest(folder: string, name: string): string | undefined {
  const path = join(folder, name);
  if (existsSync(path)) return path;
  return dirname(folder) === folder ? undefined : nearest(dirname(folder), name);
}

function readManifest(path: string): Readonly<Record<string, unknown>> {
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : {};
}

function specifiersIn(file: string): string[] {
  const source = readFileSync(file, "utf8");
  const { module } = (require("oxc-parser") as typeof import("oxc-parser")).parseSync(file, source);
  return [
    ...module.staticImports.map(({ moduleRequest }) => moduleRequest.value),
    ...module.staticExports.flatMap(({ entries }) => entries.flatMap((entry) => entry.moduleRequest?.value ?? [])),
    ...module.dynamicImports.map(({ moduleRequest }) => source.slice(moduleRequest.start + 1, moduleRequest.end - 1)),
    ...Array.from(source.matchAll(REQUIRE_CALL), (match) => match[2]),
    ...Array.from(source.matchAll(NAMED_SCRIPT), (match) => match[2]),
  ];
}

class Tracer {
  readonly parts = new Set<string>();
  readonly links = new Map<string, string>();

  addModule(file: string): void {
    const folder = packageFolderOf(file);
    if (folder) this.#addPackage(folder);
    else if (!this.parts.has(file)) this.#addUserFile(file);
  }

  #addPackage(folder: string): void {
    if (this.parts.has(folder)) return;
    this.parts.add(folder);
    const { dependencies, optionalDependencies, peerDependencies } = readManifest(join(folder, "package.json"));
    const names = Object.keys(Object.assign({}, dependencies, optionalDependencies, peerDependencies));
    for (const name of names) this.#addInstalled(folder, name);
  }

  /** Whether there is a package of that name. */
  #addInstalled(from: string, name: string): boolean {
    if (name === "hibana") return true;
    const found = nearest(from, join("node_modules", name));
    if (!found) return false;
    const real = realpathSync(found);
    if (real !== found) this.links.set(found, real);
    this.#addPackage(real);
    return true;
  }

  #addUserFile(file: string): void {
    this.parts.add(file);
    if (!SCRIPT.test(file)) return;
    const manifest = nearest(dirname(file), "package.json");
    if (!manifest || readManifest(manifest).name !== "hibana") {
      for (const path of [manifest, nearest(dirname(file), "tsconfig.json")]) if (path) this.parts.add(path);
    }
    for (const specifier of specifiersIn(file).filter((specifier) => !isBuiltin(specifier))) {
      const name = PACKAGE_NAME.exec(specifier)?.[0];
      if (!name || !this.#addInstalled(dirname(file), name)) this.#addResolved(file, specifier);
    }
  }

  #addResolved(file: string, specifier: string): void {
    let resolved: string;
    try {
      resolved = createRequire(file).resolve(specifier);
    } catch {
      // It is a type, optional or computed. If it is needed after all, the runtime says so where it runs.
      return;
    }
    this.addModule(resolved);
  }
}

/** Everything that loading a module may read: packages whole, and the user's files as far as they import one another. */
export function listCode(file: string, ...others: readonly string[]): CodeListing {
  const tracer = new Tracer();
  for (const module of [file, ...others]) tracer.addModule(module);
  return { stamp: stampOf(file), parts: [...tracer.parts], links: [...tracer.links] };
}

/** A package's own `node_modules` is left out, as what it needs from there are parts of their own. */
export async function readPart(path: string): Promise<CodeFile[]> {
  const stats = await stat(path);
  if (stats.isFile()) return [{ path, bytes: await readFile(path), executable: (stats.mode & 0o100) !== 0 }];
  const files: CodeFile[] = [];
  for (const entry of await readdir(path, { withFileTypes: true })) {
    const wanted = entry.isDirectory() ? !/^(node_modules|\.git)$/.test(entry.name) : entry.isFile();
    if (!wanted || NEVER_LOADED.test(entry.name)) continue;
    for (const file of await readPart(join(path, entry.name))) files.push(file);
  }
  return files;
}
