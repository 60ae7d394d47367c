// biome-ignore-all lint: generated code
// What a task compiles, formatted, for these two jobs over cached records such as { id: 1, text: "a b" }:
//
//   posts.filter((post) => post.id > 0).flatMap((post) => post.text.split(" ")).keyBy((word) => word.length)
//   posts.aggregate(0, (sum, post) => sum + post.id, (a, b) => a + b)
//
// `bun scripts/generated-example.ts --write` writes this file.

export const splitFields = (values) => {
  const length = values.length;
  const field0 = new Array(length);
  const field1 = new Array(length);
  for (let row = 0; row < length; row++) {
    const value = values[row];
    field0[row] = value["id"];
    field1[row] = value["text"];
  }
  return [field0, field1];
};
//# sourceURL=hibana:generated/split-fields-0.js

export const fusedLoop = ({ notAPair, refusePromise, asIterable, copyValue, detachValue, addedBytes, pull, none }) => ({
  givesPairs: true,
  newKeys: (length) => new Array(length),
  newValues: (length) => new Array(length),
  start: () => ({
    copies: false,
    bytes: 0,
    inputs: none,
    items0: none,
    next0: 0,
    sharedKey0: undefined,
    rest0: undefined,
    items1: none,
    next1: 0,
    sharedKey1: undefined,
    rest1: undefined,
  }),
  run(state, callbacks, outKeys, outValues, count, capacity) {
    const filter0 = callbacks[0];
    const flatMap1 = callbacks[1];
    const keyBy2 = callbacks[2];
    const inputs = state.inputs;
    const input0 = inputs[0];
    const input1 = inputs[1];
    let { bytes, items0, next0, sharedKey0, items1, next1, sharedKey1 } = state;
    deepestLevel: for (;;) {
      while (next1 < items1.length) {
        let record, key, value, result;
        record = items1[next1++];
        key = keyBy2(record);
        value = record;
        if (typeof key === "object" && key instanceof Promise) refusePromise("keyBy", key);
        if (state.copies) {
          key = detachValue(key);
          value = detachValue(value);
        }
        outKeys[count] = key;
        outValues[count] = value;
        if (typeof key === "string") bytes += key.length;
        else if (typeof key === "object") bytes += addedBytes(key, count);
        if (typeof value === "string") bytes += value.length;
        else if (typeof value === "object") bytes += addedBytes(value, count);
        if (++count === capacity || bytes > 4194304) break deepestLevel;
      }
      if (state.rest1 !== undefined) {
        items1 = pull(state, "rest1", 1);
        next1 = 0;
        continue;
      }
      while (next0 < items0.length) {
        let record, key, value, result;
        const row = next0++;
        record = { id: input0 /* 4-byte */[row], text: input1[row] };
        result = filter0(record);
        if (!result) continue;
        if (typeof result === "object" && result instanceof Promise) refusePromise("filter", result);
        result = flatMap1(record);
        next1 = 0;
        if (Array.isArray(result)) items1 = result;
        else {
          items1 = none;
          state.rest1 = asIterable("flatMap", result)[Symbol.iterator]();
          state.copies = true;
        }
        continue deepestLevel;
      }
      break;
    }
    state.bytes = bytes;
    state.items0 = items0;
    state.next0 = next0;
    state.sharedKey0 = sharedKey0;
    state.items1 = items1;
    state.next1 = next1;
    state.sharedKey1 = sharedKey1;
    return count;
  },
});
//# sourceURL=hibana:generated/fused-loop-1.js

export const foldLoop = (inputs, from, to, result, fold) => {
  const input0 = inputs[0];
  const input1 = inputs[1];
  for (let row = from; row < to; row++) result = fold(result, { id: input0 /* 4-byte */[row], text: input1[row] });
  return result;
};
//# sourceURL=hibana:generated/fold-loop-2.js
