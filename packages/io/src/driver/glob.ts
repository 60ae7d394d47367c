const TOKEN = /\\.|\*\*\/?|\[[!^]?[^\]/]+\]|./gs;

function literal(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/** Expands `{a,b}` groups, innermost first. */
function alternatives(pattern: string): string[] {
  const group = /(?<!\\)\{([^{}]*)\}/.exec(pattern);
  if (!group) return [pattern];
  const [before, after] = [pattern.slice(0, group.index), pattern.slice(group.index + group[0].length)];
  return group[1].split(",").flatMap((choice) => alternatives(before + choice + after));
}

function sourceOf(pattern: string): string {
  return pattern.replace(TOKEN, (token) => {
    if (token === "**/") return "(?:.*/)?";
    if (token === "**") return ".*";
    if (token === "*") return "[^/]*";
    if (token === "?") return "[^/]";
    if (token.length > 2) return token.replace(/^\[[!^]/, "[^/");
    return literal(token[token.length - 1]);
  });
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
  const whole = new RegExp(`^(?:${choices.map(sourceOf).join("|")})(?:/|$)`, "s");
  const beginnings = choices.flatMap((choice) =>
    choice.split("/").map((_, depth, segments) => sourceOf(segments.slice(0, depth + 1).join("/"))),
  );
  const beginning = new RegExp(`^(?:${beginnings.join("|")})$`, "s");
  return {
    matches: (path) => whole.test(path),
    enters: (folder) => whole.test(folder) || beginning.test(folder),
    deep: pattern.startsWith("**"),
  };
}
