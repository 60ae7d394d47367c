import { describe, expect, test } from "bun:test";
import { createPrivateKey } from "node:crypto";
import { writeFileSync } from "node:fs";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { nkeys } from "nats";
import { getArchive, putArchive } from "../src/index.ts";
import { findNatsServer } from "../src/local/nats-server.ts";
import { becomeLeader } from "../src/master/election.ts";
import { joinNats, makeCertificate, startNats, temporaryFolder, until } from "./support.ts";

const Ping = { subject: "ping", request: Schema.Null, reply: Schema.Null };
const join = (server, conf = {}) => joinNats(server, "x", conf);
const joins = async (server, conf) => (await join(server, conf)).close();

describe("TLS", () => {
  test("is checked against the authority, and never silently dropped", async () => {
    using ours = temporaryFolder();
    using theirs = temporaryFolder();
    const { tls, conf } = await makeCertificate(ours.path);
    await using secure = await startNats({ tls });
    await using plain = await startNats();
    await joins(secure, conf);
    await expect(join(secure, (await makeCertificate(theirs.path)).conf)).rejects.toThrow("TLS with NATS");
    await expect(join(secure)).rejects.toThrow("TLS with NATS");
    await expect(join(plain, conf)).rejects.toThrow("TLS with NATS");
    await expect(join(plain, { "ssl.ca": conf["ssl.ca"] })).rejects.toThrow("TLS needs all three");
  });

  test("refuses the authority's certificate for another address", async () => {
    using folder = temporaryFolder();
    const { tls, conf } = await makeCertificate(folder.path, "127.0.0.2");
    await using server = await startNats({ tls });
    await expect(join(server, conf)).rejects.toThrow("TLS with NATS");
  });

  test("says which of this machine's files is wrong", async () => {
    using ours = temporaryFolder();
    using theirs = temporaryFolder();
    const { tls, conf } = await makeCertificate(ours.path);
    await using server = await startNats({ tls });
    const locked = `${ours.path}/locked.pem`;
    const format = { type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: "x" } as const;
    writeFileSync(locked, createPrivateKey(tls.key).export(format));
    for (const [key, path, message] of [
      ["ssl.cert", conf["ssl.key"], "is no certificate"],
      ["ssl.key", conf["ssl.cert"], "is no private key"],
      ["ssl.key", locked, "needs a passphrase"],
      ["ssl.key", (await makeCertificate(theirs.path)).conf["ssl.key"], "is not the key of"],
    ]) {
      await expect(join(server, { ...conf, [key]: path })).rejects.toThrow(`"${key}" ${message}`);
    }
  });

  test.each([true, false])("shows its certificate to a server that verifies it, and trusts it: %p", async (trusts) => {
    using ours = temporaryFolder();
    using theirs = temporaryFolder();
    const { tls, conf } = await makeCertificate(ours.path);
    const ca_file = (trusts ? conf : (await makeCertificate(theirs.path)).conf)["ssl.ca"];
    await using server = await startNats({
      tls,
      instead: (usual) => ({ tls: { ...usual.tls, verify: true, ca_file } }),
    });
    if (trusts) await joins(server, conf);
    else await expect(join(server, { ...conf, "cluster.connectTimeout": 100 })).rejects.toThrow('"ssl.*"');
  });

  const version = Bun.spawnSync([findNatsServer(), "-v"]).stdout.toString().split(" v")[1].trim();
  test.if(Bun.semver.satisfies(version, ">=2.10.4"))("can come before the server's greeting", async () => {
    using folder = temporaryFolder();
    const { tls, conf } = await makeCertificate(folder.path);
    await using server = await startNats({
      tls,
      instead: (usual) => ({ tls: { ...usual.tls, handshake_first: true } }),
    });
    await joins(server, { ...conf, "nats.tlsFirst": true });
    await expect(join(server, { ...conf, "cluster.connectTimeout": 0 })).rejects.toThrow('set "nats.tlsFirst"');
  });
});

describe("a credentials file", () => {
  const [operator, account, user] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createUser()];
  const jwt = (issuer, subject, nats, exp = undefined) => {
    const claims = { iss: issuer.getPublicKey(), sub: subject.getPublicKey(), exp, nats: { version: 2, ...nats } };
    const parts = [{ typ: "JWT", alg: "ed25519-nkey" }, claims].map((part) =>
      Buffer.from(JSON.stringify(part)).toString("base64url"),
    );
    return [...parts, Buffer.from(issuer.sign(Buffer.from(parts.join(".")))).toString("base64url")].join(".");
  };
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const trust = {
    operator: jwt(operator, operator, { type: "operator" }),
    resolver: "MEMORY",
    resolver_preload: {
      [account.getPublicKey()]: jwt(operator, account, { type: "account", limits: { ...unlimited, conn: -1 } }),
    },
  };
  const start = () => startNats({ instead: { ...trust, authorization: undefined, jetstream: undefined } });
  const block = (name, text) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n`;
  const credentials = (expiry = undefined) =>
    block("NATS USER JWT", jwt(account, user, { type: "user", ...unlimited }, expiry)) +
    block("USER NKEY SEED", Buffer.from(user.getSeed()));
  const holding = (folder, text) => {
    writeFileSync(`${folder.path}/user.creds`, text);
    return { "nats.credentials": `${folder.path}/user.creds` };
  };

  test("takes the place of the secret, however its lines end", async () => {
    using folder = temporaryFolder();
    await using server = await start();
    await expect(join(server)).rejects.toThrow("did not accept the secret");
    await expect(join(server, holding(folder, "a token"))).rejects.toThrow("no NATS credentials file");
    await expect(join(server, holding(folder, credentials(1)))).rejects.toThrow("may have expired");
    await joins(server, holding(folder, `\ufeff${credentials().replaceAll("\n", "\r\n")}`));
    await using peer = await join(server, holding(folder, credentials()));
    await expect(peer.run(becomeLeader("m"))).rejects.toThrow("Start nats-server with -js");
  });

  test("that expires is reported, and is read again once it is replaced", async () => {
    using folder = temporaryFolder();
    await using server = await start();
    await using peer = await join(server, holding(folder, credentials()));
    holding(folder, credentials(1));
    await server.kill();
    await server.start();
    await until(() => peer.log().includes("may have expired"));
    holding(folder, credentials());
    await until(() => !peer.messaging.connection().isClosed());
  });
});

test("the subjects that a refusal lists are enough, and one that is missing is named", async () => {
  const allowing = (allow) =>
    startNats({
      instead: {
        authorization: { users: [{ user: "u", permissions: { publish: { allow }, subscribe: { allow } } }] },
        no_auth_user: "u",
      },
    });
  const anonymous = { "cluster.secret": "" };
  await using narrow = await allowing(["_INBOX.>", "hibana.x.pieces.>"]);
  await using refused = await join(narrow, anonymous);
  await refused.run(refused.messaging.serve(Ping, () => Effect.succeed(null)));
  await until(() => refused.log().includes('Subscription to "hibana.x.ping"'));
  await expect(refused.run(refused.messaging.request(Ping, null))).rejects.toThrow('Publish to "hibana.x.ping"');
  const { message } = await refused.run(Effect.flip(becomeLeader("m")));
  expect(message).toContain('Publish to "$JS.API');

  await using wide = await allowing(message.split("Allow")[1].match(/[^ ]+>/g));
  await using peer = await join(wide, anonymous);
  await peer.run((await peer.run(becomeLeader("m"))).save("key", 1));
  await peer.run(putArchive("driver", new Uint8Array(3e6)));
  expect(await peer.run(getArchive("driver"))).toHaveLength(3e6);
});
