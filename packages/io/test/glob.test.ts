import { expect, test } from "bun:test";
import { compileGlob } from "../src/driver/glob.ts";

test.each([
  ["*.log", ["a.log", "a.log/inner", "a\nb.log"], ["a.logs", "b/a.log"]],
  ["*/**", ["a/b", "a/b/c"], ["a"]],
  ["**.log", ["a.log", "a/b.log"], ["a.txt"]],
  ["a**/x", ["ax", "a/x", "ab/c/x"], ["b/x"]],
  ["(a|b)+*", ["(a|b)+1"], ["a1", "b+"]],
  ['!$$"*', ['!$$"1'], ["a"]],
  ["[!a]\\*?", ["b*1"], ["a*1", "bb1", "/*1"]],
  ["{a/b,{c}}/{1..3}", ["a/b/1..3", "c/1..3"], ["c/2"]],
])("%p", (pattern, matched, others) => {
  const glob = compileGlob(pattern);
  expect([...matched, ...others].filter((path) => glob.matches(path))).toEqual(matched);
});

test("only folders that may hold a match are entered", () => {
  const glob = compileGlob("{2026/12,2027/0?}/*.log");
  const folders = ["2026", "2026/12", "2027/01", "2025", "2026/01", "2027/01/old"];
  expect(folders.filter((folder) => glob.enters(folder))).toEqual(folders.slice(0, 3));
});
