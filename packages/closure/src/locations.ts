import { fileURLToPath } from "node:url";

const PACKAGES_URL = new URL("../../", import.meta.url).href;
const OWN_PREFIX = "@hibana/";

export const isBun = "Bun" in globalThis;

/** Matches the path of a script that is the user's: not installed, and not one of Hibana's own sources. */
export const USER_SCRIPT = new RegExp(
  `^(?!.*[\\\\/]node_modules[\\\\/])(?!${RegExp.escape(fileURLToPath(PACKAGES_URL))}[^\\\\/]+[\\\\/]src[\\\\/])` +
    ".*\\.(?:[cm]?[jt]s|[jt]sx)$",
);

/** "@hibana/task" or "@hibana/io/thread" for the URL of one of Hibana's own sources. */
export function ownModuleName(url: string): string | undefined {
  if (!url.startsWith(PACKAGES_URL)) return undefined;
  const match = /^([^/]+)\/src(\/.+)\.ts$/.exec(url.slice(PACKAGES_URL.length));
  return match ? OWN_PREFIX + match[1] + (match[2] === "/index" ? "" : match[2]) : undefined;
}

let relocate = (url: string): string => url;

/** For a thread on a machine that keeps the driver's files somewhere else. */
export function relocateModules(find: (url: string) => string): void {
  relocate = find;
}

/** Where this thread finds a module: Hibana's own are looked up beside this file. */
export function moduleUrl(module: string): string {
  if (!module.startsWith(OWN_PREFIX)) return module.startsWith("file:") ? relocate(module) : module;
  const [name, ...file] = module.slice(OWN_PREFIX.length).split("/");
  return `${PACKAGES_URL}${name}/src/${file.join("/") || "index"}.ts`;
}

/** The user's files travel by value. Every other module travels by reference. */
export function isUserModule(url: string): boolean {
  return url.startsWith("file:") && !url.includes("/node_modules/") && ownModuleName(url) === undefined;
}
