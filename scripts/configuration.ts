import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Derived, type Setting, type SettingTable } from "../packages/core/src/config/setting.ts";

// Rewrites the tables of docs/configuration.md from the typed keys.

export const PAGE: string = join(import.meta.dirname, "../docs/configuration.md");
const MARKER = "<!-- The rest is written by `bun scripts/configuration.ts`. -->\n";

/** By the package whose settings.ts declares them. */
const SECTIONS = {
  core: "Application",
  scheduler: "Scheduling",
  storage: "Storage",
  shuffle: "Shuffles",
  io: "Files",
  postgres: "PostgreSQL",
  cluster: "Clusters",
  "cluster-standalone": "The standalone manager",
  "cluster-yarn": "The YARN-like manager",
  "cluster-mesos": "The Mesos-like manager",
  "cluster-kubernetes": "Kubernetes",
  ui: "Monitoring",
};

/** Outside code spans, Markdown would take `<` and `*` as markup. */
function cell(text: string): string {
  return text.replace(/`[^`]*`|[<*]/g, (match) => (match.length > 1 ? match : `\\${match}`)).replaceAll("|", "\\|");
}

function row([key, { fallback, expects, doc, secret }]: [string, Setting<unknown>]): string {
  const written = typeof fallback === "object" ? JSON.stringify(fallback) : String(fallback ?? "");
  const shown = fallback instanceof Derived ? fallback.rule : written && `\`${written}\``;
  const kind = expects.replace(/^an? /, "").replace(/^(size|time) such as ("\w+"(, | or )?)*"\w+"/, "$1");
  const cells = [`\`${key}\``, shown, secret ? `${kind}; secret` : kind, doc];
  return `| ${cells.map(cell).join(" | ")} |`;
}

async function section([name, title]: [string, string]): Promise<string> {
  const module: Record<string, SettingTable> = await import(`../packages/${name}/src/settings.ts`);
  const groups = Object.entries(module).filter(([name]) => name.endsWith("Settings"));
  const rows = groups.flatMap(([, keys]) => Object.entries(keys).map(row));
  return `\n## ${title}\n\n| Key | Default | Value | Meaning |\n|---|---|---|---|\n${rows.join("\n")}\n`;
}

export async function currentPage(): Promise<string> {
  const [introduction] = readFileSync(PAGE, "utf8").split(MARKER);
  return [introduction, MARKER, ...(await Promise.all(Object.entries(SECTIONS).map(section)))].join("");
}

if (import.meta.main) writeFileSync(PAGE, await currentPage());
