import * as Context from "effect/Context";
import type { Source } from "../lineage/sources.ts";

/** A source whose partitions may be of any type. */
export interface AnySource extends Omit<Source<never, unknown>, "partitions"> {
  readonly partitions: Source<unknown, unknown>["partitions"];
}

/** The sources that `sc.source("name")` stands for. An engine may leave it out. */
export class NamedSources extends Context.Tag("hibana/NamedSources")<NamedSources, ReadonlyMap<string, AnySource>>() {}
