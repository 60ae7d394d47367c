import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { devDependencies } from "../../package.json";
import { DIST, filesIn, ownModulePath, ROOT, specifierBetween } from "./files.ts";

const SPECIFIER = /(?<=from |import |import\()"(@hibana\/[^"]+|\.[^"]*\.ts)"/g;

/** Bun installs no development dependencies for a package from git. */
function compiler(): string[] {
  const installed = join(ROOT, "node_modules/typescript/bin/tsc");
  if (existsSync(installed)) return [process.execPath, installed];
  return [process.execPath, "x", "--package", `typescript@${devDependencies.typescript}`, "tsc", "--types", ""];
}

export async function writeDeclarations(): Promise<void> {
  const tsc = Bun.spawn([...compiler(), "--project", join(import.meta.dir, "tsconfig.json")], { stdout: 2 });
  if ((await tsc.exited) !== 0) throw new Error("The type declarations could not be built.");
  for (const file of filesIn(DIST, "**/*.d.ts")) {
    const path = join(DIST, file);
    const linked = readFileSync(path, "utf8").replace(SPECIFIER, (_, specifier: string) =>
      specifier.startsWith(".")
        ? `"${specifier.replace(/ts$/, "js")}"`
        : `"${specifierBetween(path, join(DIST, ownModulePath(specifier)))}.js"`,
    );
    writeFileSync(path, linked.replace('import "../../closure/src/autoload.js";', '/// <reference lib="esnext" />'));
  }
}
