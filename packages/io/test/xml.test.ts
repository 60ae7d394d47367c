import { expect, test } from "bun:test";
import { elements, rootOf, textOf } from "../src/stores/s3/xml.ts";

test("a reply gives its keys exactly, control characters included", () => {
  const keys = [" a &amp;#1; &lt;b&gt;", "&#x1;&#13;&#34;火", "<![CDATA[<Key>]]>"];
  const items = keys.map((key) => `<Contents><Key>${key}</Key></Contents>`).join("");
  const root = rootOf(Buffer.from(`  \n<?xml version="1.0"?><ListBucketResult xmlns="x">${items}</ListBucketResult>`));
  expect(elements(root, "Contents").map((item) => textOf(item, "Key"))).toEqual([" a &#1; <b>", '\x01\r"火', "<Key>"]);
});

test.each(["", "Bad Gateway", "<html><br></html>", "<ListBucketResult><Contents>"])("%p is no reply", (body) => {
  expect(rootOf(Buffer.from(body))).toBeUndefined();
});
