import { afterAll, beforeEach, expect, test } from "bun:test";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { runScript } from "../support/scripts.ts";
import { fields, mockS3, refusal, xml } from "./mock.ts";

// Every service that AWS's package could ask is one mock on loopback, and every file that it could read is the test's.

const s3 = await mockS3();
const root = mkdtempSync(join(tmpdir(), "hibana-aws-"));
const ROLE = "arn:aws:iam::123456789012:role/reader";
const issued = new Map();
let lifetimeMs = 0;

function issue(source) {
  const keys = { AccessKeyId: `${source}-${issued.size}`, SecretAccessKey: "not-to-be-shown", SessionToken: "token" };
  issued.set(keys.AccessKeyId, Date.now() + lifetimeMs);
  return { ...keys, Token: keys.SessionToken, Expiration: new Date(issued.get(keys.AccessKeyId)).toISOString() };
}

const signerOf = ({ headers }) => /Credential=([^/]+)\/\d+\/([^/]+)/.exec(headers.authorization ?? "")?.slice(1) ?? [];

const aws = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  async fetch(request) {
    const [{ pathname }, form] = [new URL(request.url), new URLSearchParams(await request.text())];
    if (pathname === "/container") return Response.json(issue("container"));
    if (pathname === "/latest/api/token") return new Response("session");
    if (pathname.endsWith("/security-credentials/")) return new Response("machine");
    if (pathname.endsWith("/security-credentials/machine")) return Response.json(issue("instance"));
    if (pathname === "/federation/credentials" && request.headers.get("x-amz-sso_bearer_token") === "signed-in") {
      const { AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey, Expiration } = issue("sso");
      return Response.json({
        roleCredentials: { accessKeyId, secretAccessKey, sessionToken: "token", expiration: Date.parse(Expiration) },
      });
    }
    const action = form.get("Action");
    const [signer] = signerOf({ headers: Object.fromEntries(request.headers) });
    const source = form.get("WebIdentityToken") === "from-the-pod" ? "web" : signer && `role.${signer}`;
    if (!source) return new Response(xml("ErrorResponse", refusal(400, "InvalidIdentityToken").body), { status: 400 });
    return new Response(xml(`${action}Response`, xml(`${action}Result`, xml("Credentials", fields(issue(source))))));
  },
});

beforeEach(() => {
  s3.reset();
  for (const n of [0, 1, 2]) s3.objects.set(`in/${n}`, Buffer.from(`${n}\n`));
  issued.clear();
  lifetimeMs = 3_600_000;
});
afterAll(() => {
  s3.stop();
  aws.stop(true);
  rmSync(root, { recursive: true });
});

async function copy({ files = {}, env = {}, runtime = "Bun", home = mkdtempSync(join(root, "home-")), ...job }) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(home, ".aws", name)), { recursive: true });
    writeFileSync(join(home, ".aws", name), text);
  }
  const { stdout, stderr } = await runScript(
    runtime,
    [join(import.meta.dir, "../fixtures/s3-copy.ts"), JSON.stringify(job)],
    {
      cwd: home,
      env: {
        HOME: home,
        AWS_CONFIG_FILE: join(home, ".aws/config"),
        AWS_SHARED_CREDENTIALS_FILE: join(home, ".aws/credentials"),
        AWS_EC2_METADATA_DISABLED: "true",
        AWS_EC2_METADATA_SERVICE_ENDPOINT: aws.url.origin,
        AWS_ENDPOINT_URL: aws.url.origin,
        AWS_ENDPOINT_URL_S3: s3.endpoint,
        ...env,
      },
    },
  );
  expect(stdout + stderr).not.toContain("not-to-be-shown");
  return { said: stdout.trim() || stderr, signers: [...new Set(s3.calls.map((call) => signerOf(call).join(" in ")))] };
}

const keysOf = (profile, id) => `[${profile}]\naws_access_key_id = ${id}\naws_secret_access_key = not-to-be-shown\n`;
const credentials = keysOf("default", "mine") + keysOf("work", "theirs");
const web = { AWS_WEB_IDENTITY_TOKEN_FILE: ".aws/token", AWS_ROLE_ARN: ROLE };
const keysInEnvironment = { AWS_ACCESS_KEY_ID: "set", AWS_SECRET_ACCESS_KEY: "not-to-be-shown" };
const sso = (expiresAt) => ({
  config: `[default]\nsso_session = s\nsso_account_id = 1\nsso_role_name = r\n[sso-session s]\nsso_region = eu-west-1\nsso_start_url = ${aws.url}`,
  [`sso/cache/${createHash("sha1").update("s").digest("hex")}.json`]: JSON.stringify({
    accessToken: "signed-in",
    expiresAt,
  }),
});

test.each([
  ["nothing", "", {}],
  ["the default profile", "mine in us-east-1", { files: { credentials } }],
  [
    "a named profile and its region",
    "theirs in eu-north-1",
    { files: { credentials, config: "[profile work]\nregion = eu-north-1" }, env: { AWS_PROFILE: "work" } },
  ],
  [
    "s3.profile, before the environment's keys",
    "theirs in us-east-1",
    { files: { credentials }, env: keysInEnvironment, conf: { "s3.profile": "work" } },
  ],
  [
    "keys, before any profile",
    "set in us-east-1",
    { files: { credentials }, env: { ...keysInEnvironment, AWS_PROFILE: "absent" } },
  ],
  ["none, under s3.anonymous", "", { files: { credentials }, conf: { "s3.anonymous": true } }],
  ["SSO", "sso-0 in us-east-1", { files: sso("2999-01-01T00:00:00Z") }],
  ["web identity, on Deno", "web-0 in us-east-1", { files: { token: "from-the-pod" }, env: web, runtime: "Deno" }],
  [
    "a container's role",
    "container-0 in us-east-1",
    { env: { AWS_CONTAINER_CREDENTIALS_FULL_URI: `${aws.url}container` } },
  ],
  [
    "an instance's role, through a profile",
    "role.instance-0-1 in us-east-1",
    { files: { config: `[default]\nrole_arn = ${ROLE}\ncredential_source = Ec2InstanceMetadata` } },
  ],
])("the driver and its tasks sign with %s", async (_, signer, setUp) => {
  expect(await copy(setUp)).toEqual({ said: "3 rows", signers: [signer] });
});

test.each([
  ['no profile "absent"', { files: { credentials }, env: { AWS_PROFILE: "absent" } }],
  ["aws sso login", { files: sso("2001-01-01T00:00:00Z") }],
  ["InvalidIdentityToken", { files: { token: "another" }, env: web }],
])("credentials that are set up but broken are an error: %s", async (message, setUp) => {
  expect(await copy(setUp)).toEqual({ said: expect.stringContaining(message), signers: [] });
});

test("keys are renewed during a job on a cluster", async () => {
  lifetimeMs = 1000;
  s3.hook = (call) => !(Date.now() < issued.get(signerOf(call)[0])) && refusal(400, "ExpiredToken");
  const { said } = await copy({
    files: { token: "from-the-pod" },
    env: web,
    master: "local-cluster[1,1,256]",
    pause: 1100,
  });
  const taskWrites = s3.calls.filter(({ method, key }) => method === "PUT" && /\/\d+-0$/.test(key));
  expect(said).toBe("3 rows");
  expect(new Set(taskWrites.map((call) => signerOf(call)[0])).size).toBeGreaterThanOrEqual(3);
});

test("keys that are changed in their file are read again when a task's are refused", async () => {
  const home = mkdtempSync(join(root, "home-"));
  let isChanged = false;
  s3.hook = (call) => {
    isChanged ||= call.method === "GET" && call.key === "in/1";
    if (isChanged) writeFileSync(join(home, ".aws/credentials"), keysOf("default", "next"));
    return isChanged && signerOf(call)[0] === "mine" && refusal(400, "ExpiredToken");
  };
  expect(await copy({ home, files: { credentials } })).toEqual({
    said: "3 rows",
    signers: ["mine in us-east-1", "next in us-east-1"],
  });
});
