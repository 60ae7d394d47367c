import { didYouMean } from "@hibana/core/config/suggest";

// `hibana run` reads its own flags, because loading the rest of the command line would double its start-up time.

/** How `hibana run` hands its flags to the job: settings as JSON. */
export const COMMAND_LINE_VARIABLE = "HIBANA_COMMAND_LINE_CONF";

/** Where a submitted driver finds the copy of the folder that it was submitted from. */
export const ORIGIN_VARIABLE = "HIBANA_SUBMITTED_FROM";

/** The flags that stand for a setting. */
export const SETTING_FLAGS: ReadonlyMap<string, string> = new Map([
  ["master", "master"],
  ["name", "app.name"],
  ["queue", "yarn.queue"],
  ["num-executors", "executor.instances"],
  ["executor-cores", "executor.cores"],
  ["executor-memory", "executor.memory"],
  ["total-executor-cores", "cores.max"],
  ["driver-cores", "driver.cores"],
  ["driver-memory", "driver.memory"],
]);

export const RUN_FLAGS: readonly string[] = [...SETTING_FLAGS.keys(), "conf", "deploy-mode", "supervise"];

export interface RunRequest {
  readonly script: string;
  readonly args: readonly string[];
  readonly conf: Readonly<Record<string, string>>;
  readonly onCluster: boolean;
  readonly supervise: boolean;
}

export class FlagError extends Error {}

export function unknownFlag(word: string, known: readonly string[], command: string): FlagError {
  const [flag] = word.split("=");
  const hint = didYouMean(flag.replace(/^-+/, ""), known).replace('"', '"--');
  return new FlagError(`Unknown flag ${flag}.${hint} See \`hibana ${command && `${command} `}--help\`.`);
}

export function parseConf(pairs: readonly string[]): Record<string, string> {
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, key, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
      if (key === undefined) throw new FlagError("--conf takes key=value, as in --conf executor.memory=2g.");
      return [key, value];
    }),
  );
}

/** Hibana's flags may stand on either side of the script. The script gets the other words, and all after `--`. */
export function parseRun(argv: readonly string[]): RunRequest {
  const words = [...argv];
  const rest: string[] = [];
  const pairs: string[] = [];
  let mode = "client";
  let supervise = false;
  for (let word = words.shift(); word !== undefined && word !== "--"; word = words.shift()) {
    const [, name, attached] = /^--([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    if (!RUN_FLAGS.includes(name)) {
      if (rest.length === 0 && word.startsWith("-")) throw unknownFlag(word, RUN_FLAGS, "run");
      rest.push(word);
    } else if (name === "supervise") {
      supervise = attached !== "false";
    } else {
      const value = attached ?? words.shift();
      if (value === undefined) throw new FlagError(`--${name} needs a value.`);
      if (name === "deploy-mode") mode = value;
      else pairs.push(name === "conf" ? value : `${SETTING_FLAGS.get(name)}=${value}`);
    }
  }
  const [script, ...args] = [...rest, ...words];
  if (script === undefined) throw new FlagError("Name the script to run, as in `hibana run job.ts`.");
  if (mode !== "client" && mode !== "cluster")
    throw new FlagError(`--deploy-mode is client or cluster, not "${mode}".`);
  if (supervise && mode === "client") throw new FlagError("--supervise needs --deploy-mode cluster.");
  return { script, args, conf: parseConf(pairs), onCluster: mode === "cluster", supervise };
}
