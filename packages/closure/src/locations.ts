import { extname } from "node:path";
import { fileURLToPath } from "node:url";

// This file is in packages/closure/src, or once built in dist/closure/src.
const PACKAGES_URL = new URL("../../", import.meta.url).href;
const EXPORTS_URL = new URL("../packages/exports/", PACKAGES_URL).href;
const EXTENSION = extname(import.meta.url);
const OWN_PREFIX = "@hibana/";

const pathPattern = (url: string): string => RegExp.escape(fileURLToPath(url));

export const PRELOAD_ENTRY = fileURLToPath(`${EXPORTS_URL}preload.js`);

const OWN_PATH = `${pathPattern(PACKAGES_URL)}(?:[^\\\\/]+[\\\\/]src|chunks)[\\\\/]|${pathPattern(EXPORTS_URL)}`;

export const OWN_SCRIPT = new RegExp(`^(?:${OWN_PATH})`);

/** Matches the path of a script that is the user's: not installed, and not one of Hibana's own. */
export const USER_SCRIPT = new RegExp(`^(?!.*[\\\\/]node_modules[\\\\/]|${OWN_PATH}).*\\.(?:[cm]?[jt]s|[jt]sx)$`);

/** "@hibana/task" or "@hibana/io/thread" for the URL of one of Hibana's own modules. */
export function ownModuleName(url: string): string | undefined {
  if (url.startsWith(EXPORTS_URL)) return OWN_PREFIX + url.slice(EXPORTS_URL.length, -".js".length);
  if (!url.startsWith(PACKAGES_URL)) return undefined;
  const match = /^([^/]+)\/src(\/.+)\.[jt]s$/.exec(url.slice(PACKAGES_URL.length));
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
  return `${PACKAGES_URL}${name}/src/${file.join("/") || "index"}${EXTENSION}`;
}

/** The user's files travel by value. Every other module travels by reference. */
export function isUserModule(url: string): boolean {
  return url.startsWith("file:") && !url.includes("/node_modules/") && ownModuleName(url) === undefined;
}
