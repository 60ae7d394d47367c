import { createPrivateKey, X509Certificate } from "node:crypto";
import { orElse } from "@hibana/runtime";
import type { Tls } from "./access.ts";

// A handshake would fail on each of these too, but later, on another machine, or with no reason given.

/** Says what is wrong with this machine's files, if anything is. */
export function flawOf({ cert, key }: Tls): string | undefined {
  const certificate = orElse(() => new X509Certificate(cert), undefined);
  if (!certificate) return '"ssl.cert" is no certificate in PEM format.';
  if (key.includes("ENCRYPTED")) return '"ssl.key" needs a passphrase. Write it without one, with `openssl pkey`.';
  const privateKey = orElse(() => createPrivateKey(key), undefined);
  if (!privateKey) return '"ssl.key" is no private key in PEM format.';
  return certificate.checkPrivateKey(privateKey) ? undefined : '"ssl.key" is not the key of "ssl.cert".';
}

/** Throws if those who dial `address` would refuse this certificate. */
export async function checkName(tls: Tls, address: string): Promise<void> {
  const certificate = new X509Certificate(tls.cert);
  const { checkServerIdentity } = await import("node:tls");
  if (!checkServerIdentity(tls.servername ?? address, certificate.toLegacyObject())) return;
  throw new Error(
    `others reach this machine at ${address}, but "ssl.cert" is for ${certificate.subjectAltName ?? certificate.subject}. Set "cluster.host" to a name that it has.`,
  );
}
