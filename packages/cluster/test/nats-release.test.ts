import { expect, test } from "bun:test";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { unpackRelease } from "../../../scripts/nats-server.ts";
import { temporaryFolder } from "./support.ts";

test("a release is unpacked only if its checksum matches", async () => {
  using source = temporaryFolder();
  using target = temporaryFolder();
  mkdirSync(join(source.path, "release"));
  writeFileSync(join(source.path, "release/nats-server"), "program");
  const bytes = await Bun.$`tar -czf - release`.cwd(source.path).bytes();
  using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response(bytes) });
  const url = server.url.href;
  await expect(unpackRelease(target.path, { url, sha256: "0".repeat(64) })).rejects.toThrow("wrong checksum");
  expect(readdirSync(target.path)).toEqual([]);
  const sha256 = createHash("sha256").update(bytes).digest("hex");
  expect(readFileSync(await unpackRelease(target.path, { url, sha256 }), "utf8")).toBe("program");
});
