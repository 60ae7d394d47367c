import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, sep } from "node:path";
import { bundle } from "./build/bundle.ts";
import { writeDeclarations } from "./build/declarations.ts";
import { DIST, filesIn, PACKAGES, ROOT } from "./build/files.ts";

// Builds dist/, which only an installed Hibana uses. It mirrors packages/, so that a path from one module to another
// holds in both.

const isInstalled = ROOT.split(sep).includes("node_modules");

/** Package managers also run `prepare` after installing a checkout's own dependencies, which needs no build. */
function isCheckoutInstall(): boolean {
  const { npm_lifecycle_event, npm_command = "", INIT_CWD = ROOT } = process.env;
  const isPacking = ["pack", "publish"].includes(npm_command);
  return npm_lifecycle_event === "prepare" && !isPacking && !isInstalled && `${INIT_CWD}${sep}`.startsWith(ROOT + sep);
}

function writeLicenses(bundled: ReadonlySet<string>): void {
  const notices = [...bundled].sort().map((folder) => {
    const { name, version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    return `${name} ${version}\n\n${readFileSync(join(folder, filesIn(folder, "LICENSE*")[0]), "utf8")}`;
  });
  writeFileSync(join(DIST, "BUNDLED-LICENSES.txt"), notices.join("\n\n"));
}

/** Bun installs a git repository whole, and the sources would be preferred. */
function removeSources(): void {
  for (const name of readdirSync(PACKAGES)) if (name !== "exports") rmSync(join(PACKAGES, name), { recursive: true });
}

if (existsSync(join(PACKAGES, "package.json")) && !isCheckoutInstall()) {
  rmSync(DIST, { recursive: true, force: true });
  const [bundled] = await Promise.all([bundle(), writeDeclarations()]);
  writeLicenses(bundled);
  for (const asset of filesIn(PACKAGES, "*/src/**").filter((file) => !/\.(ts|cjs)$/.test(file))) {
    cpSync(join(PACKAGES, asset), join(DIST, asset));
  }
  if (isInstalled) removeSources();
}
