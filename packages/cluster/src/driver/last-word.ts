import "../settings.ts";
import { json } from "node:stream/consumers";
import { type Conf, Config } from "@hibana/core";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Messaging, messagingLayer, patiently } from "../nats/messaging.ts";
import { AnyMaster, type LastWord } from "./sign-off.ts";

// Signs off for a driver that is exiting, and prints the master's answer.

const { cluster, conf, request } = (await json(process.stdin)) as LastWord;
// A cluster's own sockets never hold a process open.
const alive = setInterval(() => {}, 2 ** 30);
await Effect.flatMap(Messaging, (messaging) => patiently(messaging.request(AnyMaster, request))).pipe(
  Effect.flatMap(({ answer }) => Console.log(JSON.stringify(answer))),
  Effect.provide(Layer.provideMerge(messagingLayer(cluster), Config.layer(conf as Conf))),
  Effect.ensuring(Effect.sync(() => clearInterval(alive))),
  Effect.runPromise,
);
