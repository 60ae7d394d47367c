import { gunzipSync, gzipSync } from "node:zlib";
import { attempt, type Channel, HistoryPlace, Messaging, patiently } from "@hibana/cluster";
import type { ClusterError, Config } from "@hibana/core";
import type { Reply } from "@hibana/ui/web/reply";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";

// A driver records on its own machine. A worker there reads the pages of its run for a master, which shows them.

const Request = Schema.Struct({ history: HistoryPlace, path: Schema.String });
type Request = typeof Request.Type;
const Packed = Schema.Struct({ status: Schema.Int, type: Schema.String, body: Schema.String });

function pagesChannel(workerId: string): Channel<Request, typeof Packed.Type> {
  return { subject: `node.${workerId}.pages`, request: Request, reply: Packed };
}

export function pageFromHere({ history, path }: Request): Effect.Effect<Reply, ClusterError> {
  return attempt("read the history", async () => (await import("@hibana/ui/web/recorded")).recordedPage(history, path));
}

export function pageFrom(workerId: string, request: Request): Effect.Effect<Reply, ClusterError, Messaging | Config> {
  return Effect.flatMap(Messaging, (messaging) => patiently(messaging.request(pagesChannel(workerId), request))).pipe(
    Effect.map((reply) => ({ ...reply, body: gunzipSync(Buffer.from(reply.body, "base64")).toString() })),
  );
}

export function serveRecordedPages(workerId: string): Effect.Effect<void, never, Messaging | Scope.Scope> {
  const pack = ({ status, type, body }: Reply) => ({ status, type, body: gzipSync(body).toString("base64") });
  return Effect.flatMap(Messaging, (messaging) =>
    messaging.serve(pagesChannel(workerId), (request) => Effect.map(pageFromHere(request), pack)),
  );
}
