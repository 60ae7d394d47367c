import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { messageOf } from "@hibana/cluster";
import type { KubeConfig } from "@kubernetes/client-node";
import { readAsKubectl } from "../yaml.ts";

// The library refuses a name that two files share, and knows neither `tokenFile` nor where a relative program is.

const LISTS = ["clusters", "users", "contexts"] as const;
const PATHS = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];
const FROM_FILE = "hibana-token-file";

type Fields = Record<string, unknown> & { exec?: { command?: string } };
type Entry = { name?: string; cluster?: Fields; user?: Fields };
type KubeFile = { [List in (typeof LISTS)[number]]?: Entry[] } & { "current-context"?: string };

function locate(fields: Fields | undefined, folder: string): void {
  if (!fields) return;
  for (const key of PATHS) if (fields[key]) fields[key] = resolve(folder, String(fields[key]));
  if (fields.exec?.command?.includes("/")) fields.exec.command = resolve(folder, fields.exec.command);
  if (!fields.tokenFile) return;
  fields["auth-provider"] = { name: FROM_FILE, config: { path: fields.tokenFile } };
  fields.token = undefined;
}

async function readKubeFile(path: string): Promise<KubeFile> {
  try {
    const [file = {}] = (await readAsKubectl(await readFile(path, "utf8"))) as KubeFile[];
    for (const { cluster, user } of [...(file.clusters ?? []), ...(file.users ?? [])])
      locate(cluster ?? user, dirname(path));
    return file;
  } catch (cause) {
    throw new Error(`${path}: ${messageOf(cause)}`);
  }
}

/** Loads files as kubectl merges them: the first to give a name, or the current context, decides all of it. */
export async function loadMerged(kube: KubeConfig, paths: readonly string[]): Promise<void> {
  const files = await Promise.all(paths.map(readKubeFile));
  const merged: KubeFile = { "current-context": files.map((file) => file["current-context"]).find(Boolean) };
  for (const list of LISTS) {
    const entries = files.flatMap((file) => file[list] ?? []);
    merged[list] = Array.from(Map.groupBy(entries, (entry) => entry.name).values(), ([first]) => first);
  }
  // An entry that is incomplete matters only if it is used.
  kube.loadFromString(JSON.stringify(merged), { onInvalidEntry: "filter" });
  kube.addAuthenticator({
    isAuthProvider: (user) => user.authProvider?.name === FROM_FILE,
    async applyAuthentication(user, options) {
      const token = (await readFile(user.authProvider.config.path, "utf8")).trim();
      Object.assign(options, {
        headers: { ...(options as { headers?: object }).headers, Authorization: `Bearer ${token}` },
      });
    },
  });
}
