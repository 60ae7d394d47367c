import { isBuiltin } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { runInThisContext } from "node:vm";
import { moduleUrl } from "@hibana/closure/locations";
import { orElse, runtime } from "@hibana/runtime";
import { rememberSource } from "@hibana/ui";
import { type Cell, type CellHost, compile, syntaxFault } from "./compile.ts";

/** As if it were imported by a file in the current folder. */
function locate(specifier: string): string {
  if (isBuiltin(specifier) || specifier === "bun") return specifier;
  return specifier === "hibana" ? moduleUrl("@hibana/hibana") : runtime.resolveFromCwd(specifier);
}

const load: CellHost["load"] = async (specifier, options, names = []) => {
  const module = await import(locate(specifier), options);
  const missing = names.find((name) => !(name in module));
  if (missing !== undefined) throw new SyntaxError(`"${specifier}" has no export named "${missing}".`);
  return module;
};

/** The variables of one shell, and the means to run more input among them. */
export class Session {
  readonly scope: Record<string, unknown> = Object.create(null);
  private inputs = 0;

  async evaluate(typed: string): Promise<{ readonly value: unknown } | undefined> {
    // At a prompt, braces are more often an object than a block.
    const input = /^\s*\{/.test(typed) && !syntaxFault(`(${typed}\n)`) ? `(${typed}\n)` : typed;
    const fault = syntaxFault(input);
    if (fault) throw new SyntaxError(fault.message);
    const path = resolve(`shell-${this.inputs++}.ts`);
    rememberSource(path, input);
    const cell: Cell = runInThisContext(
      compile(path, input, (name) => name in this.scope),
      { filename: path },
    );
    let declared = {};
    const declare = (accessors: object): void => {
      declared = accessors;
    };
    const meta = { url: pathToFileURL(path).href, resolve: locate };
    try {
      return await cell(this.scope)({ meta, load, declare });
    } finally {
      for (const [name, accessor] of Object.entries(Object.getOwnPropertyDescriptors(declared))) {
        // A variable whose declaration never ran cannot be read, and must not replace an earlier one.
        if (orElse(() => [Reflect.get(declared, name)])) Object.defineProperty(this.scope, name, accessor);
      }
    }
  }

  /** For the dotted name that ends the line: what it could be, and the part of it that has been typed. */
  complete(line: string): [string[], string] {
    const [, path = "", begun = ""] = /((?:[\w$]+\.)*)([\w$]*)$/.exec(line) ?? [];
    const [root, ...members] = path.split(".").slice(0, -1);
    if (line.slice(0, line.length - path.length - begun.length).endsWith(".")) return [[], begun];
    const names = new Set(root ? [] : Object.keys(this.scope));
    try {
      const start = !root ? globalThis : Reflect.get(root in this.scope ? this.scope : globalThis, root);
      const owner = members.reduce((value, member) => value?.[member], start);
      for (let level = Object(owner); level && level !== Object.prototype; level = Object.getPrototypeOf(level)) {
        for (const name of Object.getOwnPropertyNames(level)) names.add(name);
      }
    } catch {
      // A getter that throws has no members to offer.
    }
    const isOffered = (name: string): boolean => name.startsWith(begun) && /^(?!constructor$|__)[A-Za-z_$]/.test(name);
    return [[...names].filter(isOffered).sort(), begun];
  }
}
