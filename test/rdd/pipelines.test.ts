import { describe, test } from "bun:test";
import { plainDatasets, specialDatasets } from "../pipeline/datasets.ts";
import { checkPipelinesAround, operatorNames } from "../pipeline/property.ts";
import { sharedApplication } from "../support/rdd.ts";

const threads = await sharedApplication();
const cluster = await sharedApplication({}, "local-cluster[2,1,512]");

describe.each([
  ["plain values", threads, plainDatasets, { runs: 2 }],
  ["library values, constants and extras, on threads", threads, specialDatasets, { runs: 1, offset: 1 }],
  ["library values, constants and extras, on a cluster", cluster, specialDatasets, { runs: 1, offset: 2 }],
])("over %s", (_, { sc }, datasets, options) => {
  test.each(operatorNames)("pipelines around %s give what arrays give", (name) =>
    checkPipelinesAround(name, sc, datasets, options),
  );
});
