import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join } from "node:path";
import { parseSync } from "oxc-parser";
import { dependencies } from "../../package.json";
import { filesIn, ownModulePath, PACKAGES, ROOT } from "../../scripts/build/files.ts";

const sources = filesIn(PACKAGES, "*/src/**/*.ts");
const COMMENT_LINE = /^\s*(\/\/|\/?\*).*/gm;
const packageOf = (file) => file.split("/")[0];
const libraryOf = (specifier) => /^(@[^/]+\/)?[^/]+/.exec(specifier)[0];
const namesIn = (cell) => Array.from(cell.matchAll(/`([\w-]+)`/g), ([, name]) => name);

/** What each package may import, by the manual's table. */
function allowedImports() {
  const [table] = /(?<=\| Package \|.*\n.*\n)(\|.*\n)+/.exec(readFileSync(join(ROOT, "docs/architecture.md"), "utf8"));
  const allowed = new Map();
  for (const [, names, , also] of table.match(/.+/g).map((row) => row.split("|"))) {
    const above = [...allowed.keys()];
    const named = above.filter((name) => namesIn(also).includes(name) !== also.includes("All but"));
    const shared = allowed.has("core") ? above.slice(0, 5) : [];
    for (const name of namesIn(names)) allowed.set(name, [name, ...shared, ...named]);
  }
  return allowed;
}

function edgeOf(file, specifier, isEager) {
  if (specifier.startsWith(".")) return { file, specifier, isEager, target: join(dirname(file), specifier) };
  const target = specifier.startsWith("@hibana/") ? `${ownModulePath(specifier)}.ts` : undefined;
  return { file, specifier, isEager, target };
}

/** An import is eager if loading the file loads it. One that names only types, in braces, still is. */
function importsOf(file) {
  const source = readFileSync(join(PACKAGES, file), "utf8");
  const { program, module } = parseSync(file, source);
  const statics = program.body
    .filter((node) => node.source)
    .map((node) => edgeOf(file, node.source.value, (node.importKind ?? node.exportKind) !== "type"));
  const dynamics = module.dynamicImports
    .map(({ moduleRequest: { start, end } }) => /^"(.*)"$/.exec(source.slice(start, end))?.[1])
    .filter(Boolean);
  return [...statics, ...dynamics.map((specifier) => edgeOf(file, specifier, false))];
}

const graph = new Map(sources.map((file) => [file, importsOf(file)]));
const edges = [...graph.values()].flat();
const shown = ({ file, specifier }) => `${file} imports ${specifier}`;

/** The imports that loading these files follows. */
function loadedBy(...entries) {
  const files = new Set(entries);
  const loaded = [];
  for (const file of files) {
    for (const edge of graph.get(file).filter(({ isEager }) => isEager)) {
      loaded.push(edge);
      if (edge.target) files.add(edge.target);
    }
  }
  return loaded;
}

const isLibrary = ({ target, specifier }) => !target && !isBuiltin(specifier) && !specifier.startsWith("bun:");

test("the table names every package, and each has an entry point", () => {
  const packages = [...new Set(sources.map(packageOf))].sort();
  expect([...allowedImports().keys()].sort()).toEqual(packages);
  expect(packages.filter((name) => !existsSync(join(PACKAGES, `exports/${name}.js`)))).toEqual([]);
});

test("a package imports only what its row allows, and by name", () => {
  const allowed = allowedImports();
  const breaches = edges.filter(({ file, specifier, target }) => {
    const reach = specifier.startsWith(".") ? [packageOf(file)] : allowed.get(packageOf(file));
    return target && !reach.includes(packageOf(target));
  });
  expect(breaches.map(shown)).toEqual([]);
});

test("tsconfig.json maps every import between packages, since a repository that Bun installs has no workspace links", () => {
  const { paths } = JSON.parse(readFileSync(join(ROOT, "tsconfig.json"), "utf8")).compilerOptions;
  const deep = edges.filter(({ specifier }) => /^@hibana\/.*\//.test(specifier));
  expect(deep.filter(({ specifier }) => !(`${libraryOf(specifier)}/*` in paths)).map(shown)).toEqual([]);
});

test("every library is a declared dependency, and Effect is imported a module at a time", () => {
  const breaches = edges
    .filter(isLibrary)
    .filter(({ specifier }) => !(libraryOf(specifier) in dependencies) || /^(effect|@effect\/[^/]+)$/.test(specifier));
  expect(breaches.map(shown)).toEqual([]);
});

test("a library whose files are loaded by their paths is pinned, since any release may move them", () => {
  const texts = sources.map((file) => readFileSync(join(PACKAGES, file), "utf8")).join("\n");
  const reached = Object.keys(dependencies).filter((name) => new RegExp(`"${name}/(src|lib|dist)/`).test(texts));
  expect(reached).toContain("hyparquet");
  expect(reached.filter((name) => !/^\d/.test(dependencies[name]))).toEqual([]);
});

test("task threads load no Effect", () => {
  const threadCode = [
    "{runtime,records,closure,task}/src/**/*.ts",
    "{storage,shuffle}/src/thread.ts",
    "executor/src/thread/*.ts",
    "cluster/src/executor/thread.ts",
    "postgres/src/tasks/*.ts",
    "io/src/{formats,stores,read,write}/**/*.ts",
  ].map((pattern) => filesIn(PACKAGES, pattern));
  expect(threadCode.filter((files) => files.length === 0)).toEqual([]);
  const breaches = loadedBy(...threadCode.flat()).filter(({ specifier }) => /^@?effect\b/.test(specifier));
  expect(breaches.map(shown)).toEqual([]);
});

test("importing hibana loads no cluster, file or database code beyond their settings, and no library but Effect", () => {
  const breaches = loadedBy("hibana/src/index.ts").filter((edge) =>
    isLibrary(edge)
      ? libraryOf(edge.specifier) !== "effect"
      : /^(?![\w-]+\/src\/settings\.ts)(cluster|io\/|postgres|testkit|node:sqlite)/.test(edge.target ?? edge.specifier),
  );
  expect(breaches.map(shown)).toEqual([]);
});

test("only a runtime's own file uses its globals, and only the file that chooses one tests for it", () => {
  const users = (pattern) =>
    sources.filter((file) => pattern.test(readFileSync(join(PACKAGES, file), "utf8").replace(COMMENT_LINE, "")));
  // Quoted, a member such as "Bun.argv" is a name in the user's code.
  const apiOf = (name) => new RegExp(`(?<!")\\b${name}(\\??\\.\\w|\\[)|(\\(|from )"${name.toLowerCase()}(:\\w|"[;)])`);
  expect(users(apiOf("Bun"))).toEqual(["runtime/src/bun.ts"]);
  expect(users(apiOf("Deno"))).toEqual(["runtime/src/deno.ts"]);
  const check =
    /process\.(versions|isBun|release)|userAgent|["']?\b(Bun|Deno)["']|(typeof |\.)(Bun|Deno)\b|runtime\.description\s*[.=!]/;
  expect(users(check)).toEqual([
    "runtime/src/bun.ts",
    "runtime/src/current.ts",
    "runtime/src/deno.ts",
    "runtime/src/node.ts",
  ]);
});
