import { withLogger } from "@hibana/core";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";

/** Runs the whole of a program. It may give an exit code. An expected failure is printed as its message alone. */
export async function exitWith(program: Effect.Effect<unknown, { readonly message: string }>): Promise<never> {
  // A cluster's own sockets never hold a process open.
  setInterval(() => {}, 2 ** 30);
  const exit = await Effect.runPromiseExit(withLogger(program));
  if (Exit.isFailure(exit))
    console.error(Cause.isFailType(exit.cause) ? exit.cause.error.message : Cause.pretty(exit.cause));
  await new Promise((resolve) => process.stdout.write("", resolve));
  return process.exit(Exit.isFailure(exit) ? 1 : typeof exit.value === "number" ? exit.value : 0);
}
