import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { COMMONJS_EXPORTS, namespaces, WHOLE_NAMESPACE } from "../modules.ts";
import { Origin } from "../origins.ts";
import { parseFile } from "../transform/captures.ts";
import { topLevelSetupIn } from "../transform/setup.ts";
import { filesOf, isSealed, loadsOf, packagesBehind } from "./effects.ts";
import {
  journal,
  loadedPackages,
  packageFolderOf,
  type SetupStep,
  type Site,
  setupModules,
  usedPackages,
} from "./journal.ts";

const folderOf = (path: string): string => packageFolderOf(pathToFileURL(path).href) ?? "";

/** Where the module, or one that it loads, plainly sets up the package in `folder` as it loads. */
function siteIn(module: string, folder: string): Site | undefined {
  const leadsThere = (path: string): boolean =>
    folderOf(path) !== "" && folderOf(path) !== folder && packagesBehind(folderOf(path)).has(folder);
  for (const file of filesOf(module, leadsThere)) {
    const specifiers = [...loadsOf(file)].flatMap(([name, path]) => (folderOf(path) === folder ? name : []));
    if (specifiers.length === 0) continue;
    const source = readFileSync(file, "utf8");
    const parsed = parseFile(file, source);
    const found = parsed && topLevelSetupIn(parsed, specifiers);
    if (!found) continue;
    const line = source.slice(0, found.start).split("\n").length;
    const text = source.slice(found.start, found.end);
    return { file, line, text, statement: text, isTopLevel: true, isIndirect: false };
  }
  return undefined;
}

/** Threads load a module that can have no outside effect, whatever it does. Any other counts only if it is seen to. */
function stepFor(module: string, folder: string): SetupStep | undefined {
  const isRequired = !isSealed(module);
  const whole = { file: module, line: 1, text: "import", statement: "", isTopLevel: true, isIndirect: false };
  const site = isRequired ? siteIn(module, folder) : whole;
  const target = new Origin({ module, export: namespaces.has(module) ? WHOLE_NAMESPACE : COMMONJS_EXPORTS });
  const repeat = [[Object, null, [target]] as const];
  return site && { site, target, folder, epoch: 0, ran: "module", repeat, copy: undefined, marks: [], isRequired };
}

const examined = new Set<string>();

/** Adds to the journal the loading of each package that may have set up one which tasks use. */
export function noteDependents(): void {
  for (const module of loadedPackages.keys()) {
    const own = packageFolderOf(module) as string;
    for (const folder of usedPackages) {
      if (folder === own || examined.has(`${module} ${folder}`)) continue;
      examined.add(`${module} ${folder}`);
      const step = packagesBehind(own).has(folder) ? stepFor(module, folder) : undefined;
      if (!step) continue;
      step.setupModule = setupModules.values().find((setup) => filesOf(setup).some((file) => file === step.site.file));
      journal.splice(loadedPackages.get(module) as number, 0, step);
      // Those that were loaded after it come after it.
      const later = [...loadedPackages.keys()].slice([...loadedPackages.keys()].indexOf(module));
      for (const other of later) loadedPackages.set(other, (loadedPackages.get(other) as number) + 1);
    }
  }
}
