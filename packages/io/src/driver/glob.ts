import { createRequire } from "node:module";

const SYNTAX = { dot: true, posix: true, strictSlashes: true, nobrace: true, nonegate: true, noextglob: true };

/** Expands `{a,b}` groups, innermost first, so that only the folders of some choice are listed. */
function alternatives(pattern: string): string[] {
  const group = /(?<!\\)\{([^{}]*)\}/.exec(pattern);
  if (!group) return [pattern];
  const [before, after] = [pattern.slice(0, group.index), pattern.slice(group.index + group[0].length)];
  return group[1].split(",").flatMap((choice) => alternatives(before + choice + after));
}

/** picomatch takes `(a|b)` for a group, and stops at a folder where `**` is only part of a name. */
function respelled(token: string): string {
  if (token[0] === "*") return token === "**/" ? "{,*/**/}" : "{*,*/**/*}";
  return token.length === 1 ? `[${token}]` : token;
}

/** The library loads only for a path that has wildcards. */
function matcherOf(patterns: readonly string[]): (path: string) => boolean {
  const special = /\\.|\[[^\]/]+\]|[()|+"$]|(?<=[^/])\*\*\/?|\*\*(?=[^/])/g;
  const spelled = patterns.flatMap((pattern) => alternatives(pattern.replace(special, respelled)));
  return createRequire(import.meta.url)("picomatch")(spelled, { ...SYNTAX, literalBrackets: false, flags: "s" });
}

export interface Glob {
  /** Whether a relative path, or a folder above it, matches. */
  matches(path: string): boolean;
  /** Whether anything in this folder could match. */
  enters(folder: string): boolean;
  /** Whether most of the tree is likely to be wanted. */
  readonly deep: boolean;
}

export const everything: Glob = { matches: () => true, enters: () => true, deep: true };

export function hasWildcards(path: string): boolean {
  return /[*?[{]/.test(path);
}

export function compileGlob(pattern: string): Glob {
  const choices = alternatives(pattern);
  const matches = matcherOf(choices.flatMap((choice) => [choice, `${choice}/**`]));
  const begins = matcherOf(
    choices.flatMap((choice) => choice.split("/").map((_, depth, names) => names.slice(0, depth + 1).join("/"))),
  );
  return { matches, enters: (folder) => matches(folder) || begins(folder), deep: pattern.startsWith("**") };
}
