import { orElse } from "@hibana/runtime";

export const SUCCESS = "_SUCCESS";

const VERSION = 1;

/** What a save records of its folder, as the content of `_SUCCESS`. With nothing to record, that stays empty. */
export interface Manifest {
  readonly table?: unknown;
}

export function manifestText({ table }: Manifest): string {
  return table === undefined ? "" : `${JSON.stringify({ hibana: VERSION, table })}\n`;
}

/** Other programs may keep text of their own there. */
export function parseManifest(text: string): Manifest {
  const stored = orElse(() => JSON.parse(text), undefined);
  if (stored?.hibana === undefined) return {};
  if (stored.hibana !== VERSION) throw new Error(`it has version ${stored.hibana}, which needs a later Hibana`);
  return { table: stored.table };
}
