import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Setting } from "../packages/core/src/config/setting.ts";

// Rewrites the tables of docs/configuration.md from the typed keys.

export const PAGE: string = join(import.meta.dirname, "../docs/configuration.md");
const MARKER = "<!-- The rest is written by `bun scripts/configuration.ts`. -->\n";

/** By file in packages/core/src/config/keys. */
const SECTIONS = {
  application: "Application",
  scheduler: "Scheduling",
  storage: "Storage and shuffles",
  files: "Files",
  cluster: "Clusters",
  managers: "YARN-like and Mesos-like managers",
  kubernetes: "Kubernetes",
  ui: "Monitoring",
  plugins: "Plugins",
};

type Keys = Readonly<Record<string, Setting<unknown, unknown>>>;

/** Outside code spans, Markdown would take `<` and `*` as markup. */
function cell(text: string): string {
  return text.replace(/`[^`]*`|[<*]/g, (match) => (match.length > 1 ? match : `\\${match}`)).replaceAll("|", "\\|");
}

function row([key, { fallback, expects, doc, secret }]: [string, Keys[string]]): string {
  const written = typeof fallback === "object" ? JSON.stringify(fallback) : String(fallback ?? "");
  const kind = expects.replace(/^an? /, "").replace(/^(size|time) such as ("\w+"(, | or )?)*"\w+"/, "$1");
  const cells = [`\`${key}\``, written && `\`${written}\``, secret ? `${kind}; secret` : kind, doc];
  return `| ${cells.map(cell).join(" | ")} |`;
}

async function section([file, title]: [string, string]): Promise<string> {
  const module: Record<string, Keys> = await import(`../packages/core/src/config/keys/${file}.ts`);
  const groups = Object.entries(module).filter(([name]) => name.endsWith("Keys"));
  const rows = groups.flatMap(([, keys]) => Object.entries(keys).map(row));
  return `\n## ${title}\n\n| Key | Default | Value | Meaning |\n|---|---|---|---|\n${rows.join("\n")}\n`;
}

export async function currentPage(): Promise<string> {
  const [introduction] = readFileSync(PAGE, "utf8").split(MARKER);
  return [introduction, MARKER, ...(await Promise.all(Object.entries(SECTIONS).map(section)))].join("");
}

if (import.meta.main) writeFileSync(PAGE, await currentPage());
