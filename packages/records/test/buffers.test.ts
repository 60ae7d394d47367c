import { afterAll, beforeAll, expect, test } from "bun:test";
import { allocate, limitSpareBytes, recycle, withRoom } from "@hibana/records";

const MB = 1 << 20;
beforeAll(() => limitSpareBytes(8 * MB));
afterAll(() => limitSpareBytes(32 * MB));

test("a huge array keeps its contents as it grows, and mostly its place", () => {
  let array = new Uint8Array(0);
  const buffers = new Set();
  for (let megabytes = 16; megabytes <= 128; megabytes += 16) {
    array = withRoom(array, (megabytes - 16) * MB, megabytes * MB);
    array[megabytes * MB - 1] = megabytes;
    buffers.add(array.buffer);
  }
  expect([1, 2, 4, 5, 8].map((step) => array[step * 16 * MB - 1])).toEqual([16, 32, 64, 80, 128]);
  expect(buffers.size).toBe(2);
});

test("a huge array does not push the others out of the pool", () => {
  const small = allocate(Uint8Array, MB);
  recycle(small);
  recycle(allocate(Uint8Array, 16 * MB));
  expect(allocate(Uint8Array, MB).buffer).toBe(small.buffer);
});
