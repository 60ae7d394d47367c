import { FileError } from "@hibana/core";
import * as Effect from "effect/Effect";
import { History } from "../history/history.ts";
import type { HistoryOptions } from "../history/inbox.ts";
import { runsSite } from "./runs-site.ts";
import { serve } from "./server.ts";

/** Serves recorded runs until the scope closes, and gives the address. */
export const serveHistory = Effect.fnUntraced(function* (options: HistoryOptions) {
  const open = Effect.try({
    try: () => new History(options),
    catch: (cause) => {
      const message = `The history in ${options.dir} cannot be opened: ${(cause as Error).message}`;
      return new FileError({ message, path: options.dir, cause });
    },
  });
  const history = yield* Effect.acquireRelease(open, (history) => Effect.sync(() => history.close()));
  return yield* serve(runsSite(history), "history.ui.port");
});
