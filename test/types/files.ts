import * as Schema from "effect/Schema";
import type { HibanaContext, RDD } from "hibana";
import type { BadRecord } from "hibana/core";
import * as v from "valibot";
import { z } from "zod";

type Same<A, B> = [A, B] extends [B, A] ? (0 extends 1 & A ? false : true) : false;

declare const sc: HibanaContext;
declare function holds<Expected>(): <Actual>(
  rdd: RDD<Actual>,
  ...proof: Same<Actual, Expected> extends true ? [] : [never]
) => void;

holds<string>()(sc.textFile("in", 8));
holds<{ value: string; file: string }>()(sc.textFile("in", { pathField: "file" }));
holds<Record<string, string>>()(sc.csv("in"));
holds<Record<string, string>>()(sc.csv("in", { header: ["a"], onBadRecord: (bad) => bad.line }));
holds<string[]>()(sc.csv("in", { header: false }));
holds<{ id: number }>()(sc.jsonLines<{ id: number }>("in", { onBadRecord: "skip" }));
holds<{ id: number } | { badRecord: BadRecord }>()(sc.jsonLines<{ id: number }>("in", { onBadRecord: "keep" }));
holds<{ id: number } | { badRecord: BadRecord }>()(sc.json<{ id: number }>("in", { onBadRecord: "keep" }));
holds<{ id: string } | { badRecord: BadRecord }>()(sc.csv<{ id: string }>("in", { onBadRecord: "keep" }));
holds<{ id: number } | { badRecord: BadRecord }>()(sc.parquet<{ id: number }>("in", { onBadRecord: "keep" }));
holds<{ readonly n: number }>()(sc.csv("in", { schema: Schema.Struct({ n: Schema.NumberFromString }) }));
holds<{ n: number; file: string }>()(sc.csv("in", { schema: z.object({ n: z.coerce.number() }), pathField: "file" }));
holds<{ n: bigint } | { badRecord: BadRecord }>()(
  sc.parquet("in", { schema: v.object({ n: v.bigint() }), onBadRecord: "keep" }),
);

// @ts-expect-error The schema says that `n` is a number.
holds<{ n: string }>()(sc.jsonLines("in", { schema: z.object({ n: z.number() }) }));
// @ts-expect-error There is no such column type.
sc.csv("in").saveAsParquet("out", { schema: { n: "integer" } });
sc.csv("in").saveAsParquet("out", {
  schema: { price: "decimal(10,2)", tags: ["string"], counts: ["string", "int32"] },
});

// examples/plugins/logfmt.ts declares its format.
holds<Record<string, string | number | null>>()(sc.read("logfmt", "in"));
holds<{ n: number }>()(sc.read("logfmt", "in", { schema: z.object({ n: z.number() }) }));
holds<Record<string, string>>()(sc.read("csv", "in", { delimiter: ";" }));
sc.read("logfmt", "in").saveAs("csv", "out", { delimiter: ";", compression: "gzip" });
// @ts-expect-error There is no such format.
sc.read("logfnt", "in");
// @ts-expect-error A delimiter is text.
sc.read("csv", "in", { delimiter: 1 });
// @ts-expect-error The option is CSV's.
sc.read("csv", "in").saveAs("logfmt", "out", { delimiter: ";" });
