import { askDriverAsync, type Endpoint, endpoint, PermanentError } from "@hibana/task";
import { currentAttempt } from "@hibana/task/runtime/attempt";
import { messageOf } from "../../settle.ts";

// With no keys in the settings, only the driver looks for some, and tasks ask it. So a profile on a laptop serves a whole
// cluster, and task threads never load AWS's package.

/** What AWS's own tools would use on the driver. Without a key, requests are anonymous. */
export interface Identity {
  readonly accessKeyId?: string | undefined;
  readonly secretAccessKey?: string | undefined;
  readonly sessionToken?: string | undefined;
  readonly region?: string | undefined;
  readonly endpoint?: string | undefined;
}

interface Lease {
  readonly identity: Identity;
  /** Not a time, since hosts' clocks differ. */
  readonly renewInMs: number;
}

/** `refused` is a key that the store says has expired. */
type Lessor = (refused: string | undefined) => Promise<Lease>;

const isOptionalText = (value: unknown): boolean => value === undefined || typeof value === "string";

export const AskIdentity: Endpoint<{ readonly refused: string | undefined }, Lease> = endpoint(
  "s3.identity",
  ({ refused }) => isOptionalText(refused),
  ({ identity, renewInMs }) => Number.isFinite(renewInMs) && Object.values(identity).every(isOptionalText),
);

const RENEW_EARLY_MS = 5 * 60_000;
/** Keys with no end may still be changed in their file, and a renewal that failed is tried again. */
const LOOK_AGAIN_MS = 5 * 60_000;
const RETRY_MS = 10_000;
const NONE_FOUND = "Could not load credentials from any providers";

async function look(profile: string | undefined, mayBeNone: boolean): Promise<[Identity, expiresAt: number]> {
  const [{ defaultProvider }, { getProfileName, parseKnownFiles }] = await Promise.all([
    import("@aws-sdk/credential-provider-node"),
    import("@smithy/core/config"),
  ]);
  const init = { profile, ignoreCache: true };
  const own = (await parseKnownFiles(init))[getProfileName(init)];
  if (profile && !own) throw new Error(`AWS's config and credentials files have no profile "${profile}".`);
  const place = { region: own?.region, endpoint: own?.endpoint_url };
  try {
    const { accessKeyId, secretAccessKey, sessionToken, expiration } = await defaultProvider(init)();
    return [{ ...place, accessKeyId, secretAccessKey, sessionToken }, expiration?.getTime() ?? Infinity];
  } catch (error) {
    if (mayBeNone && messageOf(error) === NONE_FOUND) return [place, Infinity];
    throw error;
  }
}

function driverLessor(profile: string | undefined): Lessor {
  let held: { identity: Identity; renewAt: number; expiresAt: number } | undefined;
  let renewal: Promise<Lease> | undefined;
  const lease = ({ identity, renewAt }: NonNullable<typeof held>): Lease => ({
    identity,
    renewInMs: renewAt - Date.now(),
  });

  async function renew(isRefused: boolean): Promise<Lease> {
    try {
      const [identity, expiresAt] = await look(profile, !profile && !held?.identity.accessKeyId);
      const left = expiresAt - Date.now();
      const wait = left < Infinity ? Math.max(left - RENEW_EARLY_MS, left > 0 ? left / 2 : RETRY_MS) : LOOK_AGAIN_MS;
      held = { identity, expiresAt, renewAt: Date.now() + wait };
    } catch (cause) {
      const message = `Cannot get AWS credentials: ${messageOf(cause).replace(/\.?$/, ".")} For a public bucket, set "s3.anonymous".`;
      // A source that has worked before may well do so again.
      if (!held) throw new PermanentError(message);
      if (isRefused || Date.now() >= held.expiresAt)
        throw Object.assign(new Error(message), { retryForMs: 3 * RETRY_MS });
      held.renewAt = Math.min(held.expiresAt, Date.now() + RETRY_MS);
    }
    return lease(held);
  }

  return async (refused) => {
    const isRefused = refused !== undefined && refused === held?.identity.accessKeyId;
    if (held && !isRefused && Date.now() < held.renewAt) return lease(held);
    renewal ??= renew(isRefused).finally(() => {
      renewal = undefined;
    });
    return renewal;
  };
}

/** By application. Only a driver's thread has any. */
const lessors = new Map<string, { readonly lessor: Lessor; isUsed: boolean }>();

/** Makes this thread the one that finds an application's identity, until `close`. */
export function openIdentity(id: string, profile: string | undefined): { forTasks: Lessor; close(): void } {
  const own = { lessor: driverLessor(profile), isUsed: false };
  lessors.set(id, own);
  return {
    // The driver lists or prepares whatever a task reads or writes, so credentials go nowhere they are not needed.
    forTasks: (refused) =>
      own.isUsed ? own.lessor(refused) : Promise.reject(new Error("This application uses no S3.")),
    close: () => void lessors.delete(id),
  };
}

let inThread: { id: string; identity: Identity; renewAt: number } | undefined;

export async function identityOf(id: string, refused: string | undefined): Promise<Identity> {
  const own = lessors.get(id);
  if (own) {
    own.isUsed = true;
    return (await own.lessor(refused)).identity;
  }
  const isRefused = refused !== undefined && refused === inThread?.identity.accessKeyId;
  if (inThread?.id === id && !isRefused && performance.now() < inThread.renewAt) return inThread.identity;
  const host = currentAttempt()?.host;
  if (!host) throw new PermanentError("S3 was used after its task or context had ended.");
  const { identity, renewInMs } = await askDriverAsync(host, AskIdentity, { refused });
  inThread = { id, identity, renewAt: performance.now() + renewInMs };
  return identity;
}
