import type { Setting } from "@hibana/core/config/setting";
import { didYouMean } from "@hibana/core/config/suggest";
import type * as Effect from "effect/Effect";

// Neither this nor `hibana run` loads Effect, which would double the time that a script takes to start.

/** A mistake in the words of a command. */
export class FlagError extends Error {}

/** Each is declared as a setting is, or is the key of the setting that it stands for. */
type Flags = Readonly<Record<string, Setting<unknown> | string>>;

export interface Operand {
  readonly name: string;
  readonly doc: string;
  /** What to say if it is left out. Without this, it is optional. */
  readonly ifMissing?: string;
  /** Whether it takes all later words that are not the command's own flags. */
  readonly isRest?: boolean;
}

export interface Input<Own extends Flags = Flags> {
  readonly flags: { readonly [Name in keyof Own]: Own[Name] extends Setting<infer Value, unknown> ? Value : unknown };
  /** What `--conf`, and the flags that stand for a setting, have set. */
  readonly conf: Readonly<Record<string, string>>;
  readonly operands: readonly string[];
}

/** It may give an exit code. */
export type Program = Effect.Effect<unknown, { readonly message: string }>;

/** Both parsing and help follow this. A command has either `commands` below it or `run`. */
export interface Command<Own extends Flags = Flags> {
  readonly summary?: string;
  readonly examples: readonly string[];
  readonly commands?: Readonly<Record<string, Command>>;
  /** A command that has any also takes `--conf`. */
  readonly flags?: Own;
  readonly operands?: readonly Operand[];
  run?(input: Input<Own>): Program | Promise<Program>;
}

/** Types `run` by the flags. */
export function command<Own extends Flags>(definition: Command<Own>): Command {
  return definition as Command;
}

/** Follows the first words to the command that they name. `path` is what the user types for it. */
export function choose(
  command: Command,
  words: readonly string[],
  path = "hibana",
): { command: Command; words: readonly string[]; path: string } {
  const [word, ...rest] = words;
  const below = new Map(Object.entries(command.commands ?? {}));
  if (below.size === 0 || word === undefined || word.startsWith("-")) return { command, words, path };
  const next = below.get(word);
  if (next) return choose(next, rest, `${path} ${word}`);
  throw new FlagError(`Unknown command "${word}".${didYouMean(word, below.keys()) || ` See \`${path} --help\`.`}`);
}

export function isSwitch(flag: Flags[string]): boolean {
  return typeof flag !== "string" && typeof flag.fallback === "boolean";
}

/** Flags may stand anywhere before `--`. */
export function parse(command: Command, argv: readonly string[], path: string): Input | "help" | "version" {
  const own = new Map(Object.entries<Flags[string]>(command.flags ? { ...command.flags, conf: "" } : {}));
  const expected = command.operands ?? [];
  const restFrom = expected.at(-1)?.isRest ? expected.length - 1 : Infinity;
  const flags = Object.fromEntries(Array.from(own, ([name, flag]) => [name, Object(flag).fallback]));
  const conf = new Map<string, string>();
  const operands: string[] = [];
  const words = [...argv];
  for (let word = words.shift(); word !== undefined && word !== "--"; word = words.shift()) {
    const [, name, attached] = /^--([^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    const flag = own.get(name);
    if (flag !== undefined) {
      const text = attached ?? (isSwitch(flag) ? "true" : words.shift());
      if (text === undefined) throw new FlagError(`--${name} needs a value.`);
      if (typeof flag === "string") {
        const pair = /^([^=]+)=(.*)$/s.exec(name === "conf" ? text : `${flag}=${text}`);
        if (!pair) throw new FlagError("--conf takes key=value, as in --conf executor.memory=2g.");
        conf.set(pair[1], pair[2]);
        flags[name] = text;
      } else {
        flags[name] = flag.parse(text);
        if (flags[name] === undefined) throw new FlagError(`--${name} must be ${flag.expects}, not "${text}".`);
      }
    } else if (operands.length >= restFrom || !word.startsWith("-")) operands.push(word);
    else if (word === "--help" || word === "-h") return "help";
    else if (word === "--version") return "version";
    else {
      const [spelling] = word.split("=");
      const hint = didYouMean(spelling.replace(/^-+/, ""), [...own.keys(), "help", "version"]).replace('"', '"--');
      throw new FlagError(`Unknown flag ${spelling}.${hint} See \`${path} --help\`.`);
    }
  }
  operands.push(...words);
  const missing = expected[operands.length]?.ifMissing;
  if (missing) throw new FlagError(missing);
  if (operands.length > expected.length && restFrom === Infinity)
    throw new FlagError(`Unexpected argument "${operands[expected.length]}". See \`${path} --help\`.`);
  return { flags, conf: Object.fromEntries(conf), operands };
}
