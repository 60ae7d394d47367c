import { expect, test } from "bun:test";
import { execFileSync } from "node:child_process";
import { tmpdir } from "node:os";
import { join } from "node:path";

const NAME = "AWS_EC2_METADATA_DISABLED";

test("tests, scripts, benchmarks and their children cannot ask the machine for AWS credentials", () => {
  expect(process.env[NAME]).toBe("true");
  const script = `console.log(String(Bun.spawnSync(["printenv", "${NAME}"], { cwd: "${tmpdir()}" }).stdout).trim())`;
  const options = { cwd: join(import.meta.dir, "../.."), env: { PATH: process.env.PATH }, encoding: "utf8" };
  expect(execFileSync(process.execPath, ["-e", script], options)).toBe("true\n");
});
