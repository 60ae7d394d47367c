import { readFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { dependencies } from "../../package.json";
import { DIST, filesIn, ownModulePath, PACKAGES, ROOT, specifierBetween } from "./files.ts";

/** A module that is loaded by its path at run time: `new URL("./thread.ts", …)` or `require("./steps.ts")`. */
const BY_PATH = /\b(new URL|require)\("(\.[^"]+)\.ts"/g;
/** A module that threads load by its name. A name that ends in a `${…}` stands for every file in its folder. */
const BY_NAME = /(?<!from |import |import\()["`](@hibana\/[\w/-]+)(\$\{)?/g;
const PACKAGE_FOLDER = /^.*\/node_modules\/(@[^/]+\/)?[^/]+/;
const DIST_MARKER = "<dist>";

/** Effect loads far faster once shaken and joined. Other libraries load late or never, and some have native parts. */
const EXTERNAL = Object.keys(dependencies).filter((name) => !/^@?effect\b/.test(name));

function entryPoints(): string[] {
  const entries = filesIn(PACKAGES, "*/src/{index,autoload,preload,vitest}.ts");
  for (const file of filesIn(PACKAGES, "*/src/**/*.ts")) {
    const code = readFileSync(join(PACKAGES, file), "utf8").replace(/^\s*(\/\/|\/?\*).*/gm, "");
    for (const [, , path] of code.matchAll(BY_PATH)) entries.push(join(dirname(file), `${path}.ts`));
    for (const [, name, isFolder] of code.matchAll(BY_NAME)) {
      const path = ownModulePath(name);
      entries.push(...(isFolder ? filesIn(PACKAGES, `${path}*.ts`) : [`${path}.ts`]));
    }
  }
  return [...new Set(entries)].map((file) => join(PACKAGES, file));
}

function withBuiltPaths(source: string): string {
  return source.replace(BY_PATH, '$1("$2.js"');
}

/** Whichever chunk a module ends up in, it takes itself to be at its mirrored path. */
function relocated(path: string): string {
  const mirrored = relative(PACKAGES, path).replace(/\.ts$/, ".js");
  return withBuiltPaths(readFileSync(path, "utf8"))
    .replaceAll("import.meta.url", `new URL("${DIST_MARKER}/${mirrored}", import.meta.url).href`)
    .replace('import "@hibana/closure/autoload";', "");
}

/** Returns the folders of the packages whose code it took in. */
export async function bundle(): Promise<Set<string>> {
  const { outputs, metafile } = await Bun.build({
    entrypoints: entryPoints(),
    root: PACKAGES,
    target: "bun",
    splitting: true,
    metafile: true,
    external: EXTERNAL,
    // Bun would put in the value that it has at build time.
    define: { "process.env.NODE_ENV": "process.env.NODE_ENV" },
    naming: { entry: "[dir]/[name].js", chunk: "chunks/[hash].js" },
    plugins: [
      {
        name: "mirror",
        setup(build): void {
          const filter = new RegExp(`^${RegExp.escape(PACKAGES)}/[^/]+/src/.*\\.ts$`);
          // An installed repository has no links to its workspaces.
          build.onResolve({ filter: /^@hibana\// }, ({ path }) => ({
            path: join(PACKAGES, `${ownModulePath(path)}.ts`),
          }));
          build.onLoad({ filter }, ({ path }) => ({ contents: relocated(path), loader: "ts" }));
        },
      },
    ],
  });
  for (const output of outputs) {
    const path = join(DIST, output.path);
    await Bun.write(path, (await output.text()).replaceAll(DIST_MARKER, specifierBetween(path, DIST)));
  }
  for (const file of filesIn(PACKAGES, "*/src/*.cjs")) {
    await Bun.write(join(DIST, file), withBuiltPaths(readFileSync(join(PACKAGES, file), "utf8")));
  }
  const inputs = Object.values(metafile?.outputs ?? {}).flatMap((output) => Object.keys(output.inputs));
  const folders = inputs.map((file) => PACKAGE_FOLDER.exec(resolve(file))?.[0] ?? ROOT);
  return new Set(folders.filter((folder) => folder !== ROOT));
}
