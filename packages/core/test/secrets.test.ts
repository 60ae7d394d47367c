import "@hibana/cluster/settings";
import { expect, test } from "bun:test";
import * as Effect from "effect/Effect";
import * as fc from "fast-check";
import { hidePasswords, makeSettings, redactor } from "../src/index.ts";

test("no password of a URL is shown, whatever it holds and however often it is encoded", () => {
  const part = fc.stringMatching(/^[\w/@:#?%&+=!$*.~-]{0,8}$/).filter((text) => !text.includes("://"));
  const encodings = fc.constantFrom(String, encodeURIComponent, (url) => encodeURIComponent(encodeURIComponent(url)));
  const property = fc.property(part, part, encodings, (before, after, encode) => {
    const shown = hidePasswords(
      `cannot reach ${encode(`postgres://me:x${before}sesame${after}@db.test:5432/shop`)} now`,
    );
    expect(shown).toMatch(/^cannot reach postgres\W.*\(hidden\).*db\.test.*shop now$/);
    expect(shown).not.toContain("sesame");
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test.each([
  ["nats://token@a,nats://me:12/3@b", "nats://(hidden)@a,nats://(hidden)@b"],
  ["redis://:p@ss@cache", "redis://(hidden)@cache"],
  ["https://db.test/?user=me&password=a/b&x=1", "https://db.test/?user=me&password=(hidden)&x=1"],
  ["at file:///app/node_modules/@scope/a.js:1:2"],
  ["http://localhost:4873/@scope/name"],
  ["http://[::1]:80/@scope/name"],
  ["s3://bucket/logs/me@example.test"],
])("%s", (text, shown = text) => expect(hidePasswords(text)).toBe(shown));

test("variables for executors are hidden unless they are ordinary words", () => {
  const hidden = { API_KEY: "correcthorse", STRIPE: "sk_live_4eC39HqLyj", DATABASE: "pg://me:open%2Fsesame1@db" };
  const shown = { NODE_ENV: "production", TZ: "America/New_York", REGION: "us-east-1", HOME: "/home/worker" };
  const conf = Object.entries({ ...hidden, ...shown }).map(([name, value]) => [`executorEnv.${name}`, value]);
  const redact = redactor(Effect.runSync(makeSettings(Object.fromEntries(conf), { "cluster.secret": "a/b+c=d/e" })));
  for (const text of Object.values(shown)) expect(redact(text)).toBe(text);
  for (const text of [...Object.values(hidden), "open/sesame1", "a%2Fb%2Bc%3Dd%2Fe"])
    expect(redact(`with ${text}`)).toBe("with (hidden)");
});
