import { readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { findNatsServer } from "../../packages/cluster/src/local/nats-server.ts";
import { copyCheckout, packCopy } from "../../scripts/build/copy.ts";
import { blocksOf } from "../support/manual.ts";
import { usePrograms } from "../support/programs.ts";
import { HAS_NODE, NODE } from "../support/runtimes.ts";

export const ROOT = join(import.meta.dir, "../..");
export const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
export const INSTALL_MS = 600_000;

/** The files that the README and docs/install.md show, by their names. */
export const shown = Object.fromEntries(
  ["README.md", "docs/install.md"]
    .flatMap((page) => blocksOf(page, readFileSync(join(ROOT, page), "utf8")))
    .flatMap(({ file, code }) => (file ? [[file, code]] : [])),
);

export const DENO = ["deno", "run", "-A"];
export const RUNTIMES = [["Bun", ["bun"]], ["Deno", DENO], ...(HAS_NODE ? [["Node.js", ["node"]]] : [])];

/** What a user's machine has: the runtimes, and a NATS server. */
export const PATH = [
  join(ROOT, "node_modules/.bin"),
  dirname(NODE),
  dirname(findNatsServer() ?? "/"),
  process.env.PATH,
].join(delimiter);

/** Gives a test file projects outside the checkout, and a package to install in them. */
export function useOutside() {
  const place = usePrograms(tmpdir());

  function project(files = {}) {
    const { dir, start, run } = place({ "package.json": '{ "type": "module" }', ...files });
    // So that nothing which `npm test` sets reaches a package manager.
    const unset = Object.keys(process.env).filter((name) => /^(npm_(?!config_)|INIT_CWD)/.test(name));
    const env = { ...Object.fromEntries(unset.map((name) => [name, undefined])), PATH };

    /** Gives a command's output. It throws if the command fails. */
    async function output(argv, { input, ...variables } = {}) {
      const { code, stdout, stderr } = await run(argv, input, { ...env, ...variables });
      if (code !== 0) throw new Error(`${argv.join(" ")} exited with ${code}:\n${stdout}${stderr}`);
      return stdout;
    }
    return {
      dir,
      output,
      script: (code, variables) => output(["bash", "-ec", code], variables),
      start: (argv, variables) => start(argv, { ...env, ...variables }),
      hibana: join(dir, "node_modules/.bin/hibana"),
    };
  }

  async function gitUrl() {
    const { dir, output } = project();
    copyCheckout(dir);
    const git = (...words) => output(["git", "-c", "user.name=test", "-c", "user.email=test@localhost", ...words]);
    await git("init");
    await git("add", ".");
    await git("commit", "--no-gpg-sign", "--no-verify", "--message", "Copy the checkout");
    return `git+file://${dir}`;
  }

  return { project, gitUrl, tarball: () => packCopy(project().dir) };
}
