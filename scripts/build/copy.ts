import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { name, version } from "../../package.json";
import { ROOT } from "./files.ts";

const LEFT_OUT = /^\/(\.git|\.cache|dist)$|\/node_modules$/;

export function copyCheckout(folder: string): void {
  cpSync(ROOT, folder, { recursive: true, filter: (path) => !LEFT_OUT.test(path.slice(ROOT.length)) });
}

/** Packing builds in place, so tests and benchmarks pack a copy. Gives the tarball's path. */
export async function packCopy(folder: string): Promise<string> {
  copyCheckout(folder);
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  await Bun.$`npm pack --silent`.cwd(folder).text();
  return join(folder, `${name}-${version}.tgz`);
}
