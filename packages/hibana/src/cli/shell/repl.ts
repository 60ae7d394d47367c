import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface, type Interface } from "node:readline";
import { setImmediate } from "node:timers/promises";
import { inspect } from "node:util";
import { Action, type HibanaContext, homeFolder, RDD } from "@hibana/core";
import { orElse } from "@hibana/runtime";
import { failureReport } from "@hibana/ui";
import { syntaxFault } from "./compile.ts";
import { Session } from "./session.ts";

const HISTORY_SIZE = 1000;
const READY = "import { executorLocal, HashPartitioner, RangePartitioner, StorageLevel, TaskContext } from 'hibana'";
const HELP = `Type TypeScript. \`sc\` is the context, and an action on a line of its own runs at once:
  const words = sc.textFile("README.md").flatMap((line) => line.split(" "))
  words.count()
Tab completes names, Ctrl-C cancels a job or an unfinished input, and Ctrl-D or .exit leaves.`;

function openTerminal(session: Session, isTerminal: boolean): Interface {
  if (!isTerminal) return createInterface({ input: process.stdin, terminal: false });
  const file = join(homeFolder("shell"), "inputs.txt");
  // The shell works without its history, as on a read-only disk.
  const history = orElse(() => readFileSync(file, "utf8").split("\n").filter(Boolean)) ?? [];
  const completer = (line: string): [string[], string] => session.complete(line);
  const options = { input: process.stdin, output: process.stdout, terminal: true, historySize: HISTORY_SIZE };
  return createInterface({ ...options, history, completer }).on("history", (lines) =>
    orElse(() => {
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      writeFileSync(file, lines.join("\n"), { mode: 0o600 });
    }),
  );
}

function show(value: unknown, sc: HibanaContext): string {
  if (value === sc) return `Context ${sc.applicationId} on ${sc.conf.get("master")}`;
  if (value instanceof RDD) return `RDD ${value.id}: ${value.dataset.operation} at ${value.dataset.callSite}`;
  return inspect(value, { colors: process.stdout.isTTY && !process.env.NO_COLOR, depth: 4 });
}

class Shell {
  hasFailed = false;
  private readonly sc: HibanaContext;
  private readonly session = new Session();
  private readonly isTerminal = Boolean(process.stdin.isTTY && process.stdout.isTTY);
  private readonly terminal = openTerminal(this.session, this.isTerminal);
  private readonly lines: string[] = [];
  private unfinished = "";
  private isClosed = false;
  private wake = (): void => {};
  private abandon: (() => void) | undefined;

  constructor(sc: HibanaContext) {
    this.sc = sc;
    this.session.scope.sc = sc;
    this.terminal.on("SIGINT", () => this.interrupt());
    this.terminal.on("line", (line) => this.lines.push(line) && this.wake());
    this.terminal.on("close", () => {
      this.isClosed = true;
      this.wake();
    });
  }

  readonly report = (error: unknown): void => {
    this.hasFailed = true;
    console.error(error instanceof Error ? failureReport(error) : `Uncaught ${inspect(error)}`);
  };

  async run(): Promise<void> {
    await this.session.evaluate(READY);
    if (this.isTerminal) console.log(`Hibana on ${this.sc.conf.get("master")}. \`sc\` is ready; .help says more.`);
    for await (const line of this.typedLines()) {
      if (line.trim() === ".exit") break;
      if (line.trim() === ".help") console.log(HELP);
      else await this.take(line);
    }
    if (!this.isTerminal && this.unfinished) await this.execute(this.unfinished);
    this.terminal.close();
  }

  private prompt(): void {
    if (!this.isTerminal || this.isClosed) return;
    this.terminal.setPrompt(this.unfinished ? "   ...> " : "hibana> ");
    this.terminal.prompt(true);
  }

  private async *typedLines(): AsyncGenerator<string> {
    while (true) {
      if (this.lines.length === 0) this.prompt();
      while (this.lines.length === 0 && !this.isClosed) await new Promise<void>((resolve) => (this.wake = resolve));
      if (this.lines.length === 0) return;
      yield* this.lines.splice(0, 1);
    }
  }

  /** In pasted or piped text, a line that starts with `.map(` or `else` belongs to the one before it. */
  private async isContinued(): Promise<boolean> {
    await setImmediate();
    const next = this.lines.find((line) => !/^\s*(\/\/.*)?$/.test(line)) ?? (this.isTerminal ? this.terminal.line : "");
    return /^\s*(\.(?!(exit|help)\s*$)[A-Za-z_$]|[?:]|&&|\|\||(else|catch|finally)\b)/.test(next);
  }

  private async take(line: string): Promise<void> {
    const input = this.unfinished + line;
    const isOpen = syntaxFault(input)?.isUnfinished || (await this.isContinued());
    this.unfinished = isOpen ? `${input}\n` : "";
    if (!isOpen && input.trim()) await this.execute(input);
  }

  private async execute(input: string): Promise<void> {
    const evaluate = async (): Promise<void> => {
      const { value: result } = (await this.session.evaluate(input)) ?? {};
      const value = result instanceof Action ? await result : result;
      if (value !== undefined) console.log(show(value, this.sc));
    };
    await Promise.race([evaluate().catch(this.report), new Promise<void>((resolve) => (this.abandon = resolve))]);
    this.abandon = undefined;
  }

  private interrupt(): void {
    this.lines.length = 0;
    this.unfinished = "";
    const wasRunningJob = this.sc.driver.cancel("Ctrl-C was pressed");
    if (!this.abandon) this.clearLine();
    else if (!wasRunningJob) this.abandon();
  }

  private clearLine(): void {
    this.terminal.write(null, { ctrl: true, name: "e" });
    this.terminal.write(null, { ctrl: true, name: "u" });
    console.log("^C (Ctrl-D leaves)");
    this.prompt();
  }
}

/** Reads and runs input until it ends. Gives the exit code, which is 1 if piped input had an error. */
export async function runShell(sc: HibanaContext): Promise<number> {
  const shell = new Shell(sc);
  process.on("uncaughtException", shell.report).on("unhandledRejection", shell.report);
  await shell.run();
  return Number(shell.hasFailed && !process.stdin.isTTY);
}
